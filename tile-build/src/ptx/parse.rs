//! Reads one codegen unit as a list of top-level items.

use super::target::ALTERNATIVE;
use super::{Error, Mark};

#[derive(Default)]
pub(super) struct Unit<'a> {
    /// The ISA version, the target and the address size.
    pub header: String,
    pub items: Vec<Item>,
    pub marks: Vec<Mark<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Entry,
    Function,
    Variable,
    /// Something defined further down, in another unit, or nowhere.
    Declaration,
}

pub(super) struct Item {
    pub kind: Kind,
    pub name: String,
    /// Whole lines, without indentation, and with no comments but the alternatives for sm_80.
    pub text: String,
}

impl<'a> Unit<'a> {
    pub fn parse(ptx: &'a str) -> Result<Self, Error> {
        let mut unit = Self::default();
        let (mut text, mut depth) = (String::new(), 0);
        for line in ptx.lines().map(str::trim) {
            unit.marks.extend(Mark::parse(line));
            let code = line.split_once("//").map_or(line, |(code, _)| code.trim_end());
            let Some(first) = code.split_ascii_whitespace().next() else { continue };
            if text.is_empty() && [".version", ".target", ".address_size"].contains(&first) {
                push_line(&mut unit.header, code);
                continue;
            }
            push_line(&mut text, if line.contains(ALTERNATIVE) { line } else { code });
            depth += code.bytes().map(|byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum::<i32>();
            if depth == 0 && code.ends_with([';', '}']) {
                unit.items.push(Item::parse(std::mem::take(&mut text))?);
            }
        }
        if text.is_empty() { Ok(unit) } else { Err(malformed(&text)) }
    }
}

impl Item {
    fn parse(text: String) -> Result<Self, Error> {
        let head = head(&text);
        let (kind, declarator) = if let Some((_, rest)) = head.split_once(".entry ") {
            (Kind::Entry, rest)
        } else if let Some((_, rest)) = head.split_once(".func ") {
            // The result comes before the name.
            (
                Kind::Function,
                rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or(rest, |(_, name)| name),
            )
        } else {
            (Kind::Variable, head)
        };
        let name = identifiers(declarator).next().ok_or_else(|| malformed(&text))?.to_owned();
        let declared = match kind {
            // Dynamic shared memory is `.extern` too, and the launch defines it.
            Kind::Variable => head.starts_with(".extern") && !head.contains(".shared"),
            _ => text.ends_with(";\n"),
        };
        Ok(Self { kind: if declared { Kind::Declaration } else { kind }, name, text })
    }

    /// All that comes before the body or the initial value.
    pub fn head(&self) -> &str {
        head(&self.text)
    }
}

fn head(text: &str) -> &str {
    &text[..text.find(['{', '=', ';']).unwrap_or(text.len())]
}

/// The words that could name an item: no directive, register, number or instruction with a suffix.
pub(super) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')))
        .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$'))
        .filter(|word| !word.contains('.'))
}

fn push_line(text: &mut String, code: &str) {
    for word in code.split_ascii_whitespace() {
        text.push_str(word);
        text.push(' ');
    }
    text.pop();
    text.push('\n');
}

fn malformed(text: &str) -> Error {
    Error::Malformed(text.lines().next().unwrap_or_default().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_named_and_sorted_by_kind() {
        let unit = Unit::parse(
            ".version 8.2
             .extern .func  (.param .b32 func_retval0) outside\n(\n.param .b32 outside_param_0\n)\n;
             .extern .global .align 4 .b8 elsewhere[8];
             .extern .shared .align 16 .b8 dynamic[];
             .global .align 4 .b8 table_$_1[2] = {1, 2};
             .func (.param .b32 func_retval0) inside(\n.param .b32 inside_param_0\n)\n{\nret;\n}
             .visible .entry kernel()\n{\n{ .reg .pred p; }\nret;\n}",
        );
        let items = unit.unwrap().items;
        let found: Vec<_> = items.iter().map(|item| (item.name.as_str(), item.kind)).collect();
        let expected = [
            ("outside", Kind::Declaration),
            ("elsewhere", Kind::Declaration),
            ("dynamic", Kind::Variable),
            ("table_$_1", Kind::Variable),
            ("inside", Kind::Function),
            ("kernel", Kind::Entry),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn comments_and_indentation_go() {
        let unit = Unit::parse("// top\n.entry k() // @k\n{\n\t// a brace: }\n\n\tmov.b32 \t%r1, 0;\n}\n").unwrap();
        assert_eq!(unit.items[0].text, ".entry k()\n{\nmov.b32 %r1, 0;\n}\n");
    }

    #[test]
    fn an_unclosed_body_is_an_error() {
        assert_eq!(Unit::parse(".entry k()\n{\nret;").err(), Some(Error::Malformed(".entry k()".into())));
    }
}
