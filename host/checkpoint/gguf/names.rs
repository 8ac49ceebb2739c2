//! The names of GGUF files: which hold a type of weights, and which are splits of one model.

const EXTENSION: &str = ".gguf";
/// Such as `-00001-of-00003`.
const SPLIT_LENGTH: usize = 15;

/// A file's name without its extension, if that is GGUF's.
pub(in crate::checkpoint) fn stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.split_at_checked(name.len().checked_sub(EXTENSION.len())?)?;
    extension.eq_ignore_ascii_case(EXTENSION).then_some(stem)
}

/// What a split's name has before its number, and the count of splits.
fn split(name: &str) -> Option<(&str, u16)> {
    let stem = stem(name)?;
    let (model, numbers) = stem.split_at_checked(stem.len().checked_sub(SPLIT_LENGTH)?)?;
    let (own, count) = numbers.strip_prefix('-')?.split_once("-of-")?;
    let (own, count) = (own.parse::<u16>().ok()?, count.parse().ok()?);
    (1..=count).contains(&own).then_some((model, count))
}

fn model_of(file: &str) -> Option<&str> {
    split(file).map(|(model, _)| model).or(stem(file))
}

/// All the files of the model that this one belongs to, in order.
pub(super) fn splits(name: &str) -> Vec<String> {
    let Some((model, count)) = split(name) else { return vec![name.to_owned()] };
    (1..=count).map(|own| format!("{model}-{own:05}-of-{count:05}{}", &name[name.len() - EXTENSION.len()..])).collect()
}

/// A file of the model whose name ends in `tag`, or with no tag of the only model. Its error lists those that there are.
pub(in crate::checkpoint) fn choose(files: &[String], tag: Option<&str>) -> Result<String, String> {
    // Those hold the part of a model that sees images.
    let files = files.iter().filter(|file| !file.contains("mmproj"));
    let mut models = Vec::from_iter(files.filter_map(|file| Some((model_of(file)?, file))));
    models.sort_by_key(|&(model, file)| (model.len(), model, file));
    models.dedup_by_key(|(model, _)| *model);
    let is_meant = |model: &str, tag: &str| {
        let (model, tag) = (model.to_lowercase(), model_of(tag).unwrap_or(tag).to_lowercase());
        model.strip_suffix(&tag).is_some_and(|before| before.is_empty() || before.ends_with(['-', '.', '_', '/']))
    };
    let chosen = models.iter().find(|(model, _)| tag.map_or(models.len() == 1, |tag| is_meant(model, tag)));
    chosen.map(|(_, file)| (*file).clone()).ok_or_else(|| match &models[..] {
        [] => "it has no GGUF files".to_owned(),
        _ => format!(
            "choose among its GGUF files: {}",
            Vec::from_iter(models.iter().map(|(_, file)| file.as_str())).join(", ")
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_the_end_of_a_name() {
        let files = [
            "mmproj-F16.gguf",
            "m-BF16.gguf",
            "m-UD-Q4_K_M.gguf",
            "m.q4_k_m.GGUF",
            "Q8/m-Q8_0-00002-of-00002.gguf",
            "é",
        ];
        let choose = |tag| choose(&files.map(str::to_owned), tag);
        assert_eq!(choose(Some("Q4_K_M")).unwrap(), files[3]);
        assert_eq!(choose(Some("m-UD-Q4_K_M.gguf")).unwrap(), files[2]);
        assert_eq!(splits(&choose(Some("q8_0")).unwrap()), ["Q8/m-Q8_0-00001-of-00002.gguf", files[4]]);
        assert!(choose(Some("F16")).unwrap_err().contains("m-BF16.gguf") && choose(None).is_err());
    }
}
