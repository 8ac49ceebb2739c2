//! Finds stop texts in text that comes in pieces.

/// Holds back the end of the text for as long as it could grow into a stop text.
#[derive(Clone)]
pub(super) struct Stops {
    texts: Vec<String>,
    held: String,
}

impl Stops {
    pub fn new(texts: &[String]) -> Self {
        Self { texts: texts.to_vec(), held: String::new() }
    }

    /// The text that `piece` releases, and whether a stop text follows it.
    pub fn push(&mut self, piece: &str) -> (String, bool) {
        let mut text = self.rest() + piece;
        if let Some(start) = self.texts.iter().filter_map(|stop| text.find(stop)).min() {
            text.truncate(start);
            return (text, true);
        }
        let could_grow = |&start: &usize| self.texts.iter().any(|stop| stop.starts_with(&text[start..]));
        let doubtful = text.char_indices().map(|(start, _)| start).find(could_grow);
        self.held = text.split_off(doubtful.unwrap_or(text.len()));
        (text, false)
    }

    /// Gives up the text that is held back.
    pub fn rest(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_of_a_text_stops_at_the_same_place() {
        let texts = ["aab".to_owned(), "é!".to_owned()];
        for (text, expected) in [("xaaabz", ("xa", true)), ("aéé!aab", ("aé", true)), ("abaaé", ("abaaé", false))]
        {
            let letters: Vec<char> = text.chars().collect();
            for size in 1..=letters.len() {
                let (mut stops, mut released) = (Stops::new(&texts), String::new());
                let stopped = letters.chunks(size).any(|piece| {
                    let (text, stopped) = stops.push(&String::from_iter(piece));
                    released += &text;
                    stopped
                });
                assert_eq!(((released + &stops.rest()).as_str(), stopped), expected, "in pieces of {size}");
            }
        }
    }
}
