//! Gathers what an entry needs, and adds what rustc has no way to say.

use std::collections::{HashMap, HashSet};

use super::parse::{Item, Kind, Unit, identifiers};
use super::{Error, target};

/// The block's dynamic shared memory, aligned for the widest swizzle. Kernels name it in inline assembly.
const SHARED_MEMORY: &str = ".extern .shared .align 1024 .b8 tile_shared[];\n";

/// Functions that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// PTX with a single entry.
#[derive(Debug)]
pub(crate) struct Module {
    pub entry: String,
    pub text: String,
}

/// Makes a module of each entry in a crate's codegen units.
pub(crate) fn split(units: &[impl AsRef<str>]) -> Result<Vec<Module>, Error> {
    let units = units.iter().map(|unit| Unit::parse(unit.as_ref())).collect::<Result<Vec<_>, _>>()?;
    // An entry's comment may land in any unit.
    let marks: HashMap<_, _> = units.iter().flat_map(|unit| &unit.marks).map(|mark| (mark.entry, mark)).collect();
    let symbols = Symbols::new(&units);

    let mut modules = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        for entry in unit.items.iter().filter(|item| item.kind == Kind::Entry) {
            let mut needed = Vec::new();
            symbols
                .gather(index, entry, &mut HashSet::from([entry.name.as_str()]), &mut needed)
                .map_err(|symbol| Error::Undefined { entry: entry.name.clone(), symbol: symbol.to_owned() })?;

            let mut text = unit.header.clone() + SHARED_MEMORY;
            let functions = needed.iter().filter(|item| item.kind == Kind::Function);
            text.extend(functions.flat_map(|function| [function.head(), ";\n"]));
            text.extend(needed.iter().map(|item| item.text.as_str()));
            let mark = marks.get(entry.name.as_str());
            text += &annotate(entry, mark.map(|mark| mark.directives));
            let text = target::fit(text, mark.map_or("", |mark| mark.targets));
            modules.push(Module { entry: entry.name.clone(), text });
        }
    }
    Ok(modules)
}

/// Completes an entry that `#[kernel]` has marked. Any other stays as it is.
fn annotate(entry: &Item, directives: Option<&str>) -> String {
    let Some(directives) = directives else { return entry.text.clone() };
    let (head, body) = entry.text.split_at(entry.head().len());
    // The first of two parameters holds tensor maps, which TMA wants aligned to 64 bytes.
    let head = match head.split_once(',') {
        Some((maps, rest)) if !rest.contains(',') => format!("{},{rest}", maps.replace(".align 8 ", ".align 64 ")),
        _ => head.to_owned(),
    };
    format!("{head}{directives}\n{body}")
}

/// Each unit's items by name.
struct Symbols<'a>(Vec<HashMap<&'a str, &'a Item>>);

impl<'a> Symbols<'a> {
    fn new(units: &'a [Unit]) -> Self {
        // A definition comes after its declaration, and so replaces it.
        Self(units.iter().map(|unit| unit.items.iter().map(|item| (item.name.as_str(), item)).collect()).collect())
    }

    /// Appends all that `item` reaches, each after what it uses. The error is a name with no definition.
    fn gather(
        &self,
        unit: usize,
        item: &'a Item,
        seen: &mut HashSet<&'a str>,
        needed: &mut Vec<&'a Item>,
    ) -> Result<(), &'a str> {
        for name in identifiers(&item.text) {
            let Some(&used) = self.0[unit].get(name) else { continue };
            if seen.insert(name) {
                let (unit, definition) = self.define(unit, used).ok_or(name)?;
                self.gather(unit, definition, seen, needed)?;
                needed.push(definition);
            }
        }
        Ok(())
    }

    fn define(&self, unit: usize, item: &'a Item) -> Option<(usize, &'a Item)> {
        if item.kind != Kind::Declaration || SYSTEM_CALLS.contains(&item.name.as_str()) {
            return Some((unit, item));
        }
        let namesakes = self.0.iter().map(|items| items.get(item.name.as_str()).copied());
        namesakes.enumerate().find_map(|(unit, found)| Some((unit, found.filter(|it| it.kind != Kind::Declaration)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = ".version 8.2\n.target sm_90a\n.address_size 64\n";

    #[test]
    fn a_module_holds_only_what_its_entry_reaches() {
        let table = ".global .b8 table[1] = {7};\n";
        let function = ".func look_up()\n{\nld.global.b8 %r1, [table];\n}\n";
        let (first, second) = (".entry first()\n{\ncall.uni look_up, ();\n}\n", ".entry second()\n{\nret;\n}\n");
        let modules = split(&[[HEADER, ".func look_up\n()\n;\n", table, first, second, function].concat()]).unwrap();
        assert_eq!([&modules[0].entry, &modules[1].entry], ["first", "second"]);
        assert_eq!(modules[0].text, [HEADER, SHARED_MEMORY, ".func look_up()\n;\n", table, function, first].concat());
        assert_eq!(modules[1].text, [HEADER, SHARED_MEMORY, second].concat());
    }

    #[test]
    fn definitions_and_directives_come_from_any_unit() {
        let entry = ".extern .global .b8 table[1];\n.entry k()\n{\nld.global.b8 %r1, [table];\n}";
        let other = "\t// tile-entry k .maxntid 384 .minnctapersm 1\n.visible .global .b8 table[1] = {7};";
        let text = &split(&[entry, other]).unwrap()[0].text;
        assert!(text.contains(".visible .global .b8 table[1] = {7};\n.entry k()\n.maxntid 384 .minnctapersm 1\n{"));
        assert!(!text.contains(".extern .global"));
    }

    #[test]
    fn recursion_ends() {
        let unit = ".func f()\n{\ncall.uni f, ();\n}\n.entry k()\n{\ncall.uni f, ();\n}";
        assert_eq!(split(&[unit]).unwrap()[0].text.matches(".func f()\n{").count(), 1);
    }

    #[test]
    fn only_the_first_of_two_parameters_is_realigned() {
        let alignments = |count: usize| {
            let parameters = vec![".param .align 8 .b8 p[128]"; count].join(",\n");
            let modules = split(&[format!("// tile-entry k .maxntid 1\n.entry k(\n{parameters}\n)\n{{\n}}")]).unwrap();
            let lines = modules[0].text.lines().filter(|line| line.starts_with(".param"));
            lines.map(|line| line.split(' ').nth(2).unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(alignments(1), ["8"]);
        assert_eq!(alignments(2), ["64", "8"]);
    }

    #[test]
    fn a_missing_function_is_an_error_unless_the_driver_has_it() {
        let calling = |name| split(&[format!(".extern .func {name}\n()\n;\n.entry k()\n{{\ncall.uni {name}, ();\n}}")]);
        assert_eq!(calling("fmodf").unwrap_err(), Error::Undefined { entry: "k".into(), symbol: "fmodf".into() });
        assert!(calling("vprintf").unwrap()[0].text.contains(".extern .func vprintf"));
    }
}
