//! The filters and tests in which transformers' Jinja follows Python, and minijinja does not.

use minijinja::value::{Kwargs, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};

/// Python gives up not far beyond this depth either.
pub(super) const DEEPEST: usize = 200;
/// minijinja's own rate.
pub(super) const BYTES_PER_FUEL: usize = 64;
const LONGEST_JSON: usize = 16 << 20;

pub(super) fn install(environment: &mut Environment) {
    environment.add_filter("tojson", to_json);
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| {
        matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::String | ValueKind::Undefined)
    });
    // Python's booleans are integers.
    environment.add_test("number", |value: &Value| matches!(value.kind(), ValueKind::Number | ValueKind::Bool));
    environment.add_function("raise_exception", |message: String| Err::<String, _>(refuse(message)));
    environment.add_function("strftime_now", |format: String| {
        jiff::fmt::strtime::format(format, &jiff::Zoned::now()).map_err(refuse)
    });
}

pub(super) fn refuse(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}

/// The methods of Python's strings and dictionaries.
pub(super) fn call_method(state: &mut State, value: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    if let (Some(pattern), "format") = (value.as_str(), method) {
        state.consume_fuel((longest_format(pattern, arguments) / BYTES_PER_FUEL) as u64)?;
    }
    let affix = || from_args::<(&str,)>(arguments).map(|(affix,)| affix);
    match (value.as_str(), method) {
        (Some(text), "removeprefix") => Ok(text.strip_prefix(affix()?).unwrap_or(text).into()),
        (Some(text), "removesuffix") => Ok(text.strip_suffix(affix()?).unwrap_or(text).into()),
        (Some(text), "rsplit") => {
            let (separator, cuts): (&str, Option<usize>) = from_args(arguments)?;
            let parts = text.rsplitn(cuts.unwrap_or(usize::MAX).saturating_add(1), separator);
            let mut parts = Vec::from_iter(parts.map(Value::from));
            parts.reverse();
            Ok(parts.into())
        }
        _ => minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments),
    }
}

/// A bound on what a string's method reads, which minijinja does not charge for.
pub(super) fn bytes_scanned(value: &Value, method: &str, arguments: &[Value]) -> usize {
    let length = |value: &Value| value.as_str().map_or(0, str::len);
    let passes = if method.ends_with("strip") { arguments.first().map_or(0, length) } else { 0 };
    length(value) * passes.max(1)
}

/// About how many parts a method or a filter would cut a string into.
pub(super) fn parts(value: &Value, name: &str, arguments: &[Value]) -> usize {
    let (text, cuts) = (value.as_str().unwrap_or_default(), arguments.get(1).and_then(Value::as_usize));
    let all = match (name, arguments.first().and_then(Value::as_str)) {
        ("split" | "rsplit", Some(separator)) => text.matches(separator).count(),
        ("split", None) => text.split_whitespace().count(),
        ("splitlines" | "lines", _) => text.lines().count(),
        _ => 0,
    };
    all.min(cuts.unwrap_or(usize::MAX))
}

/// A bound on what `str.format` writes for its fields, which minijinja charges for only afterwards.
fn longest_format(pattern: &str, arguments: &[Value]) -> usize {
    let longest = arguments.iter().map(|argument| argument.to_string().len()).max().unwrap_or(0);
    let fields = pattern.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let widths = |field: &str| field.split(|letter: char| !letter.is_ascii_digit()).flat_map(str::parse).max();
    fields.map(|field| longest.max(widths(field).unwrap_or(0))).fold(0, usize::saturating_add)
}

/// `json.dumps`, with the arguments and the defaults that transformers gives it.
fn to_json(value: &Value, ascii: Option<bool>, indent: Option<Value>, named: Kwargs) -> Result<String, Error> {
    let indent = match named.get::<Option<Value>>("indent")?.or(indent) {
        Some(text) if text.kind() == ValueKind::String => Some(text.to_string()),
        spaces => spaces.map(usize::try_from).transpose()?.map(|count| " ".repeat(count.min(LONGEST_JSON))),
    };
    let usual = vec![if indent.is_some() { "," } else { ", " }.to_owned(), ": ".to_owned()];
    let separators = named.get::<Option<Vec<String>>>("separators")?.unwrap_or(usual);
    let style = Style {
        ascii: named.get::<Option<bool>>("ensure_ascii")?.or(ascii).unwrap_or(false),
        sorted: named.get::<Option<bool>>("sort_keys")?.unwrap_or(false),
        separators: separators.try_into().map_err(|_| refuse("tojson takes two separators"))?,
        indent,
    };
    named.assert_all_used()?;
    let mut text = String::new();
    style.write(value, 0, &mut text).map(|()| text)
}

struct Style {
    ascii: bool,
    sorted: bool,
    /// Between items, and after a key.
    separators: [String; 2],
    indent: Option<String>,
}

impl Style {
    fn write(&self, value: &Value, depth: usize, text: &mut String) -> Result<(), Error> {
        if depth > DEEPEST || text.len() > LONGEST_JSON {
            return Err(refuse("the value is too large for tojson"));
        }
        let [open, close] = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => ['[', ']'],
            ValueKind::Map => ['{', '}'],
            ValueKind::String => {
                self.quote(&value.to_string(), text);
                return Ok(());
            }
            _ => return scalar(value).map(|spelt| *text += &spelt),
        };
        let items: Box<dyn Iterator<Item = Value>> = match value.try_iter()? {
            keys if open == '{' && self.sorted => Box::new(std::collections::BTreeSet::from_iter(keys).into_iter()),
            items => Box::new(items),
        };
        text.push(open);
        let mut is_empty = true;
        for item in items {
            *text += if std::mem::take(&mut is_empty) { "" } else { &self.separators[0] };
            self.start_line(depth + 1, text);
            if open == '{' {
                self.quote(&item.as_str().map_or_else(|| scalar(&item), |key| Ok(key.to_owned()))?, text);
                *text += &self.separators[1];
            }
            self.write(&if open == '{' { value.get_item(&item)? } else { item }, depth + 1, text)?;
        }
        if !is_empty {
            self.start_line(depth, text);
        }
        text.push(close);
        Ok(())
    }

    fn start_line(&self, depth: usize, text: &mut String) {
        if let Some(indent) = &self.indent {
            text.push('\n');
            text.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    fn quote(&self, string: &str, text: &mut String) {
        for letter in serde_json::Value::from(string).to_string().chars() {
            match self.ascii && letter > '~' {
                true => text.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
                false => text.push(letter),
            }
        }
    }
}

fn scalar(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::None => "null".to_owned(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number if value.is_integer() => value.to_string(),
        ValueKind::Number => float(value.clone().try_into()?),
        kind => return Err(refuse(format!("a value of type {kind} has no JSON"))),
    })
}

/// Rust turns to an exponent at the same sizes as Python, which gives it a sign and two digits.
fn float(number: f64) -> String {
    let spelt = format!("{number:?}").replace("inf", "Infinity");
    match spelt.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => spelt,
    }
}
