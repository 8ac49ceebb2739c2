//! Cuts Rust source into tokens, so that comments and layout count for nothing.

/// The words, literals, brackets, separators and runs of other punctuation in `source`.
pub(super) fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        source = source.trim_ascii_start();
        let (length, is_token) = match source.as_bytes() {
            [] => return tokens,
            [b'/', b'/', ..] => (source.find('\n').unwrap_or(source.len()), false),
            bytes @ [b'/', b'*', ..] => (block_comment(bytes), false),
            _ => (token(source), true),
        };
        let (token, rest) = source.split_at(length);
        tokens.extend(is_token.then_some(token));
        source = rest;
    }
}

/// The length of the token that `source` starts with.
fn token(source: &str) -> usize {
    let bytes = source.as_bytes();
    match bytes {
        [b'"', ..] | [b'\'', b'\\', ..] => quoted(bytes),
        // Otherwise it starts a lifetime.
        [b'\'', ..] if source.chars().nth(2) == Some('\'') => quoted(bytes),
        [first, ..] if is_in_word(*first) => {
            let word = run(bytes, is_in_word);
            let is_prefix = matches!(&bytes[..word], b"r" | b"br" | b"cr");
            word + is_prefix.then(|| raw_string(&source[word..])).flatten().unwrap_or(0)
        }
        // `a && b` is not `a & &b`. A slash stays out, because it may start a comment.
        _ => run(bytes, |byte| b"!%&*+-.:<=>^|".contains(&byte)).max(1),
    }
}

fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 128..)
}

fn run(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !belongs(byte)).unwrap_or(bytes.len())
}

fn quoted(bytes: &[u8]) -> usize {
    let mut end = 1;
    while end < bytes.len() && bytes[end] != bytes[0] {
        end += if bytes[end] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(end + 1)
}

/// The length of `#"text"#`, with any number of hashes.
fn raw_string(source: &str) -> Option<usize> {
    let (hashes, rest) = source.split_at(run(source.as_bytes(), |byte| byte == b'#'));
    Some(rest.strip_prefix('"')?.find(&format!("\"{hashes}"))? + 2 * (hashes.len() + 1))
}

fn block_comment(bytes: &[u8]) -> usize {
    let (mut end, mut depth) = (2, 1);
    while depth > 0 && end < bytes.len() {
        (end, depth) = match bytes[end..] {
            [b'/', b'*', ..] => (end + 2, depth + 1),
            [b'*', b'/', ..] => (end + 2, depth - 1),
            _ => (end + 1, depth),
        };
    }
    end
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn comments_go_and_literals_stay_whole() {
        let source = r###"a&& &b /* { /* " */ */ "\"// }" r#"\"}"# '"' '\'' 'é' &'a é *// {
            r#fn"###;
        let expected = r###"a && & b "\"//_}" r#"\"}"# '"' '\'' 'é' & ' a é * r # fn"###;
        assert_eq!(tokens(source), expected.split(' ').map(|token| token.replace('_', " ")).collect::<Vec<_>>());
    }
}
