//! Renders a template in bounded time, memory and stack.
//!
//! minijinja's fuel pays for a container's slots, but not for what they hold. So a short template could build a value
//! that is too large to print, too deep to drop, or inside itself. Here each value that is built or stored is weighed.

use minijinja::machinery::{CodeGenerator, Instruction, Instructions, eval, make_string_output, parse};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, State, Value, context};

use super::python::{self, BYTES_PER_FUEL, DEEPEST, refuse};
use super::{Message, NAME, syntax};

/// The fuel of a rendering with no messages, and with the most. A unit pays for an instruction or for some bytes.
const LEAST_FUEL: usize = 1_000_000;
const MOST_FUEL: usize = 10_000_000;
/// The text, and each value on the way to it, may weigh this much more than eight times the messages.
const OWN_BYTES: usize = 1 << 20;
/// What a message weighs beside its content: its slots, its keys and its role.
const MESSAGE_BYTES: usize = 128;

/// The tests that meter a value. No template can spell their names, and a filter would pay for each string again.
const VALUE: &str = "#value";
const ATTRIBUTE: &str = "#attribute";
const SCAN: &str = "#scan";
/// What a value weighs beside its text.
const SLOT_BYTES: usize = 16;
/// A lazy sequence inside another value hides the depth of those that it reads, so the fuel pays for few of them.
const LAZY_FUEL: u64 = 1_000;
/// To index a string, or to start a loop over it, reads its characters and keeps none.
const SCANNED_BYTES_PER_FUEL: usize = 512;

/// The template sees `messages`, and each of `settings` by its name.
pub(super) fn render(source: &str, messages: &[Message], settings: Value) -> Result<String, Error> {
    let bytes: usize = messages.iter().map(|message| MESSAGE_BYTES + message.content.len()).sum();
    // Some templates go over the whole conversation a few times for each message.
    let fuel = MOST_FUEL.min(LEAST_FUEL + messages.len() * 8 * bytes / BYTES_PER_FUEL);
    let room = OWN_BYTES + 8 * bytes;
    let environment = environment(fuel, room);

    let mut generator = CodeGenerator::new(NAME, source);
    generator.compile_stmt(&parse(source, NAME, syntax()?)?);
    let (mut main, mut blocks) = generator.finish();
    blocks.values_mut().chain([&mut main]).for_each(instrument);

    let messages: Value =
        messages.iter().map(|message| context!(role => message.role, content => &message.content)).collect();
    let (variables, mut text) = (context!(messages, ..settings), String::new());
    eval(&environment, &main, variables, &blocks, &mut make_string_output(&mut text), AutoEscape::None)?;
    if text.len() > room { Err(refuse(format!("it wrote over {room} bytes"))) } else { Ok(text) }
}

fn environment(fuel: usize, room: usize) -> Environment<'static> {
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
    // Its results nest where no weighing can see, and Jinja has no such filter.
    environment.remove_filter("chain");
    environment
}

/// Turns each instruction that builds, stores or scans a value into a jump past the program's end, where it runs with
/// its test. So no other instruction's address changes.
fn instrument(program: &mut Instructions) {
    use Instruction::*;
    let end = program.add(Jump(u32::MAX));
    let mut next = end + 1;
    for address in 0..end {
        let line = program.get_line(address).unwrap_or(0) as u16;
        let Some(instruction) = program.get_mut(address) else { break };
        let (test, same) = (|name| PerformTest(name, Some(1), !0), instruction.clone());
        let detour = match instruction {
            StoreLocal(_) => vec![test(VALUE), same],
            SetAttr(_) => vec![test(VALUE), Swap, test(ATTRIBUTE), Swap, same],
            GetItem => vec![Swap, test(SCAN), Swap, same],
            PushLoop(_) => vec![test(SCAN), same],
            Add | Mul | StringConcat | EndCapture | Slice | BuildList(_) | BuildTuple(_) | BuildMap(_)
            | ApplyFilter(..) | CallFunction(..) | CallMethod(..) | CallObject(_) => vec![same, test(VALUE)],
            _ => continue,
        };
        *instruction = Jump(next);
        for step in detour {
            match step {
                PerformTest(..) => add_test(program, step, line),
                _ => _ = program.add_with_line(step, line),
            }
        }
        next = program.add_with_line(Jump(address + 1), line) + 1;
    }
}

/// Tests the value on top of the stack and leaves it there, as a list if the test is true.
fn add_test<'a>(program: &mut Instructions<'a>, test: Instruction<'a>, line: u16) {
    program.add_with_line(Instruction::DupTop, line);
    let skip = program.add_with_line(test, line) + 1;
    program.add_with_line(Instruction::JumpIfFalse(skip + 2), line);
    program.add_with_line(Instruction::ApplyFilter("list", Some(1), !0), line);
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
    use super::*;

    fn chat(count: usize, bytes: usize) -> Vec<Message> {
        vec![Message { role: "user", content: "a".repeat(bytes) }; count]
    }

    #[test]
    fn metering_changes_no_jump_or_call() {
        let source = "{% macro sum(a, b=2) %}{{ a + b }}{{ caller() if caller }}{% endmacro %}\
            {{ sum(1, b=4) }} {% call sum(1) %}c{% endcall +%} \
            {% for a in [[1, [2]]] recursive %}{{ '<' ~ loop(a) ~ '>' if a is iterable else a }}{% endfor +%} \
            {% for role, group in messages[1:]|groupby('role') if group %}{{ role }}{{ group|length }}{% endfor +%} \
            {% block last %}{{ '{:>3} 20240101000000'.format(7) }}{% endblock %}";
        assert_eq!(render(source, &chat(3, 1), context!()).unwrap(), "5 3c <1<2>> user2   7 20240101000000");
    }

    #[test]
    fn a_long_chat_may_be_gathered_and_searched_for_each_message() {
        let source = "{% set all = namespace(text='') %}{% for message in messages %}\
            {% if messages[loop.index0:]|length %}{% set all.text = all.text + message.content + '.' %}{% endif %}\
            {% endfor %}{{ all.text }}";
        for (count, bytes) in [(1, 1 << 20), (500, 1_000), (1_000, 10)] {
            assert_eq!(render(source, &chat(count, bytes), context!()).unwrap().len(), count * (bytes + 1));
        }
    }
}
