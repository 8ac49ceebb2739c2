//! Renders a template in bounded time, memory and stack.
//!
//! minijinja's fuel pays for a container's slots, but not for what they hold. So a short template could build a value
//! that is too large to print, too deep to drop, or inside itself. Here each value that is built or stored is weighed.
//!
//! Fuel bounds memory too, as long as a unit pays for no more than 64 bytes. A text's buffer grows by doubling and is
//! then copied, so writing costs triple. Some filters take more than they are charged, so each call of a filter or
//! method has fuel of its own.

use std::sync::LazyLock;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, context};
use serde_json::Value as Json;

use super::Conversation;
use super::program::{ATTRIBUTE, Program, SCAN, SPREAD, VALUE, WRITE};
use super::python::{self, BYTES_PER_FUEL, DEEPEST, refuse};

/// The fuel of a rendering with no messages, and with the most. A unit pays for an instruction or for some bytes.
const LEAST_FUEL: usize = 1_000_000;
/// This pays for 305 MiB.
const MOST_FUEL: usize = 5_000_000;
const CALL_FUEL: u64 = 250_000;
/// The text, and each value on the way to it, may weigh this much more than eight times the conversation.
const OWN_BYTES: usize = 1 << 20;
/// But none may weigh more than this, which is about a million tokens.
const MOST_BYTES: usize = 4 << 20;
/// What a value weighs beside its text.
const SLOT_BYTES: usize = 16;
/// A lazy sequence inside another value hides the depth of those that it reads, so the fuel pays for few of them.
const LAZY_FUEL: u64 = 1_000;
/// To index a string, or to start a loop over it, reads its characters and keeps none.
const SCANNED_BYTES_PER_FUEL: usize = 512;

/// The template sees the conversation, and each of `defaults` that its keywords do not replace.
pub(super) fn render(program: &Program, conversation: &Conversation, defaults: Value) -> Result<String, Error> {
    let mut bytes = 0;
    let messages = import_list(&conversation.messages, &mut bytes);
    let tools = conversation.tools.as_ref().map(|tools| import_list(tools, &mut bytes));
    let keywords = import_map(&conversation.keywords, &mut bytes);
    if bytes > MOST_BYTES {
        return Err(refuse(format!("the conversation is larger than the limit of {} MiB", MOST_BYTES >> 20)));
    }
    // Some templates go over the whole conversation a few times for each message or tool.
    let items = conversation.messages.len() + conversation.tools.as_ref().map_or(0, Vec::len);
    let fuel = MOST_FUEL.min(LEAST_FUEL + items * 8 * bytes / BYTES_PER_FUEL);
    let room = MOST_BYTES.min(OWN_BYTES + 8 * bytes);

    let variables = context!(messages, tools, ..context!(..keywords, ..defaults));
    let text = program.run(&environment(program, fuel, room), variables)?;
    if text.len() > room { Err(refuse(format!("it wrote over {room} bytes"))) } else { Ok(text) }
}

/// The template's form of a value, whose weight is added to `bytes`.
fn import(value: &Json, bytes: &mut usize) -> Value {
    *bytes += SLOT_BYTES + value.as_str().map_or(0, str::len);
    match value {
        Json::Null => Value::from(()),
        Json::Bool(truth) => Value::from(*truth),
        Json::Number(number) => number.as_i128().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text.as_str()),
        Json::Array(items) => import_list(items, bytes),
        Json::Object(map) => import_map(map, bytes),
    }
}

fn import_list(items: &[Json], bytes: &mut usize) -> Value {
    items.iter().map(|item| import(item, bytes)).collect()
}

fn import_map(map: &serde_json::Map<String, Json>, bytes: &mut usize) -> Value {
    *bytes += map.keys().map(|key| 2 * SLOT_BYTES + key.len()).sum::<usize>();
    Value::from_pairs(map.iter().map(|(key, value)| (key.as_str(), import(value, bytes))))
}

fn environment(program: &Program, fuel: usize, room: usize) -> Environment<'_> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(fuel as u64));
    python::install(&mut environment);
    for (name, is_attribute) in [(VALUE, false), (ATTRIBUTE, true)] {
        environment.add_test(name, move |state: &State, value: &Value| {
            Scale { state, room, is_attribute }.weigh(value, 0, &mut 0).map(|()| value.kind() == ValueKind::Iterable)
        });
    }
    environment.add_test(SCAN, |state: &State, value: &Value| {
        state.consume_fuel((value.as_str().map_or(0, str::len) / SCANNED_BYTES_PER_FUEL) as u64).map(|()| false)
    });
    environment.add_test(WRITE, |state: &State, value: &Value| {
        state.consume_fuel((value.as_str().map_or(0, str::len) * 2 / BYTES_PER_FUEL) as u64).map(|()| false)
    });
    // Arguments are copied on their way into a call.
    environment.add_test(SPREAD, |state: &State, count: u64| state.consume_fuel(2 * count).map(|()| false));
    environment.set_unknown_method_callback(move |state, value, method, arguments| {
        if value.kind() == ValueKind::Seq {
            // A list's `count` compares all that it holds.
            let mut bytes = 0;
            Scale { state, room, is_attribute: false }.weigh(value, 0, &mut bytes)?;
            state.consume_fuel((bytes / SCANNED_BYTES_PER_FUEL) as u64)?;
        }
        state.consume_fuel((python::bytes_scanned(value, method, arguments) / SCANNED_BYTES_PER_FUEL) as u64)?;
        check_parts(python::parts(value, method, arguments))?;
        call(state, |own| python::call_method(own, value, method, arguments))
    });
    for name in program.filters() {
        let owned = name.to_owned();
        environment.add_filter(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            check_parts(arguments.split_first().map_or(0, |(value, rest)| python::parts(value, &owned, rest)))?;
            call(state, |own| own.apply_filter(&owned, &arguments)).map_err(|error| match error.kind() {
                ErrorKind::UnknownFilter => Error::new(error.kind(), format!("in `{owned}`")),
                _ => error,
            })
        });
    }
    environment
}

/// minijinja charges for a text's parts only once it has made them all, in up to 24 times the text's memory.
fn check_parts(count: usize) -> Result<(), Error> {
    if count as u64 > CALL_FUEL { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
}

/// Runs a filter or a method on fuel of its own, and then charges the rendering for what it took.
fn call(state: &State, work: impl FnOnce(&mut State) -> Result<Value, Error>) -> Result<Value, Error> {
    static CALLS: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_fuel(Some(CALL_FUEL));
        python::install(&mut environment);
        // Its results nest where no weighing can see, and Jinja has no such filter.
        environment.remove_filter("chain");
        environment
    });
    let mut own = CALLS.empty_state();
    let value = work(&mut own)?;
    // An iterator that runs out of fuel only ends early.
    own.consume_fuel(0)?;
    state.consume_fuel(own.fuel_levels().map_or(0, |(taken, _)| taken)).map(|()| value)
}

struct Scale<'a> {
    state: &'a State<'a, 'a>,
    room: usize,
    /// The value is to be stored in a namespace, which other values may already hold.
    is_attribute: bool,
}

impl Scale<'_> {
    fn weigh(&self, value: &Value, depth: usize, bytes: &mut usize) -> Result<(), Error> {
        *bytes += SLOT_BYTES + value.as_str().map_or(0, str::len);
        if *bytes > self.room {
            return Err(refuse(format!("it built a value of over {} bytes", self.room)));
        }
        if depth > DEEPEST {
            return Err(refuse(format!("it nested values over {DEEPEST} deep")));
        }
        let Some(object) = value.as_object() else { return Ok(()) };
        if self.is_attribute && ["::Namespace", "::Loop"].iter().any(|name| object.type_name().ends_with(name)) {
            return Err(refuse("it stored a namespace or a loop in a namespace"));
        }
        let is_lazy = depth > 0 && value.kind() == ValueKind::Iterable;
        self.state.consume_fuel(object.enumerator_len().unwrap_or(0) as u64 + if is_lazy { LAZY_FUEL } else { 0 })?;
        let mut inner = |item: Value| self.weigh(&item, depth + 1, bytes);
        match value.kind() {
            ValueKind::Map => {
                object.try_iter_pairs().into_iter().flatten().flat_map(<[Value; 2]>::from).try_for_each(&mut inner)
            }
            _ => object.try_iter().into_iter().flatten().try_for_each(&mut inner),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chat(count: usize, bytes: usize) -> Conversation {
        let mut conversation = Conversation::default();
        (0..count).for_each(|_| conversation.push("user", &"a".repeat(bytes)));
        conversation
    }

    fn rendered(source: &str, conversation: &Conversation) -> String {
        let defaults = context!(add_generation_prompt => true, bos_token => "<s>");
        render(&Program::compile(source.to_owned()).unwrap(), conversation, defaults).unwrap()
    }

    #[test]
    fn a_template_sees_tools_in_order_and_keywords_over_its_defaults() {
        let source = "{{ tools|tojson }} {{ messages|length }} {{ bos_token }} {{ add_generation_prompt }} {{ own }}";
        let mut conversation = chat(1, 1);
        assert_eq!(rendered(source, &conversation), "null 1 <s> True ");
        conversation.tools = Some(vec![json!({ "z": [1, -2.5, null], "a": "é" })]);
        let keywords = json!({ "messages": [], "tools": 1, "add_generation_prompt": false, "own": 7 });
        conversation.keywords = keywords.as_object().unwrap().clone();
        assert_eq!(rendered(source, &conversation), r#"[{"z": [1, -2.5, null], "a": "é"}] 1 <s> False 7"#);
    }

    #[test]
    fn metering_changes_no_jump_or_call() {
        let source = "{% macro sum(a, b=2) %}{{ a + b }}{{ caller() if caller }}{% endmacro %}\
            {{ sum(1, b=4) }} {% call sum(1) %}c{% endcall +%} \
            {% for a in [[1, [2]]] recursive %}{{ '<' ~ loop(a) ~ '>' if a is iterable else a }}{% endfor +%} \
            {% for role, group in messages[1:]|groupby('role') if group %}{{ role }}{{ group|length }}{% endfor +%} \
            {% block last %}{{ '{:>3} 20240101000000'.format(7) }}{% endblock %}";
        assert_eq!(rendered(source, &chat(3, 1)), "5 3c <1<2>> user2   7 20240101000000");
    }

    #[test]
    fn many_messages_tools_or_keywords_are_rendered() {
        let source = "{% for tool in tools or [] %}{{ '\n' + tool|tojson(indent=2) }}{% endfor %}{{ notes|trim }}\
            {% for message in messages|selectattr('role', 'ne', 'system') %}\
            {% set text = message.content.split('</think>')[-1].lstrip('\n') %}\
            {{ '<|im_start|>' + message.role + '\n' + text|trim + '<|im_end|>' + '\n' }}{% endfor %}";
        let tool = json!({ "function": { "name": "f", "description": "d".repeat(1_500), "required": ["a", "b"] } });
        let with_tools = Conversation { tools: Some(vec![tool; 2_000]), ..chat(1, 1) };
        let mut with_notes = chat(1, 1);
        with_notes.keywords.insert("notes".to_owned(), json!("n".repeat(3_000_000)));
        for conversation in [chat(20_000, 50), chat(3, 1 << 20), with_tools, with_notes] {
            assert!(rendered(source, &conversation).len() > 1_500_000);
        }
        let refusal = render(&Program::compile(String::new()).unwrap(), &chat(5, 1 << 20), context!()).unwrap_err();
        assert!(refusal.to_string().contains("limit of 4 MiB"), "{refusal}");
    }

    #[test]
    fn a_long_chat_may_be_gathered_and_searched_for_each_message() {
        let source = "{% set all = namespace(text='') %}{% for message in messages %}\
            {% if messages[loop.index0:]|length %}{% set all.text = all.text + message.content + '.' %}{% endif %}\
            {% endfor %}{{ all.text }}";
        for (count, bytes) in [(1, 1 << 20), (500, 1_000), (1_000, 10)] {
            assert_eq!(rendered(source, &chat(count, bytes)).len(), count * (bytes + 1));
        }
    }
}
