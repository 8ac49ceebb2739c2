//! A template's instructions, with calls to the tests that meter it.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::machinery::{CodeGenerator, Instruction, Instructions, eval, make_string_output, parse};
use minijinja::{AutoEscape, Environment, Error, Value};

use super::python::BYTES_PER_FUEL;
use super::{NAME, syntax};

/// The tests that meter a value. No template can spell their names, and a filter would pay for each string again.
pub(super) const VALUE: &str = "#value";
pub(super) const ATTRIBUTE: &str = "#attribute";
pub(super) const SCAN: &str = "#scan";
pub(super) const WRITE: &str = "#write";
pub(super) const SPREAD: &str = "#spread";

self_cell::self_cell!(
    /// A source, and the instructions that borrow from it.
    pub(super) struct Program {
        owner: String,
        #[covariant]
        dependent: Code,
    }
);

struct Code<'source> {
    main: Instructions<'source>,
    blocks: BTreeMap<&'source str, Instructions<'source>>,
    filters: BTreeSet<&'source str>,
}

impl Program {
    pub fn compile(source: String) -> Result<Self, Error> {
        Self::try_new(source, |source| {
            let mut generator = CodeGenerator::new(NAME, source);
            generator.compile_stmt(&parse(source, NAME, syntax()?)?);
            let (mut main, mut blocks) = generator.finish();
            let mut filters = BTreeSet::new();
            blocks.values_mut().chain([&mut main]).for_each(|program| instrument(program, &mut filters));
            Ok(Code { main, blocks, filters })
        })
    }

    /// The names of the filters that the source applies.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        self.borrow_dependent().filters.iter().copied()
    }

    pub fn run(&self, environment: &Environment, variables: Value) -> Result<String, Error> {
        let (Code { main, blocks, .. }, mut text) = (self.borrow_dependent(), String::new());
        eval(environment, main, variables, blocks, &mut make_string_output(&mut text), AutoEscape::None)?;
        Ok(text)
    }
}

/// Turns each instruction that builds, stores, scans or writes a value into a jump past the program's end, where it
/// runs with its test. So no other instruction's address changes.
fn instrument<'a>(program: &mut Instructions<'a>, filters: &mut BTreeSet<&'a str>) {
    use Instruction::*;
    let end = program.add(Jump(u32::MAX));
    let mut next = end + 1;
    for address in 0..end {
        let line = program.get_line(address).unwrap_or(0) as u16;
        let Some(instruction) = program.get_mut(address) else { break };
        let (test, same) = (|name| PerformTest(name, Some(1), !0), instruction.clone());
        if let ApplyFilter(name, ..) = same {
            filters.insert(name);
        }
        let detour = match instruction {
            StoreLocal(_) => vec![test(VALUE), same],
            SetAttr(_) => vec![test(VALUE), Swap, test(ATTRIBUTE), Swap, same],
            GetItem => vec![Swap, test(SCAN), Swap, same],
            PushLoop(_) => vec![test(SCAN), same],
            Emit => vec![test(WRITE), same],
            // A shorter text costs less than its instruction.
            EmitRaw(text) if text.len() > BYTES_PER_FUEL => {
                vec![LoadConst((*text).into()), test(WRITE), DiscardTop, same]
            }
            UnpackLists(_) => vec![same, test(SPREAD)],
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
