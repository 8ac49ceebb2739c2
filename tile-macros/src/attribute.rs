//! The attribute's grammar: element types, schedules and facts.

use crate::element::ElementName;
use crate::facts::Facts;
use crate::refuse;
use proc_macro2::TokenTree;
use std::fmt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Ident, LitInt, Result, Token, bracketed, parenthesized, token};

/// Each group has a schedule, unless it is the only one.
pub struct Attribute {
    pub groups: Vec<Group>,
    pub facts: Facts,
    /// Whether to add candidates for the tuner.
    pub tunes: bool,
}

/// Element types, and the schedules that each set of them is compiled with.
#[derive(Default)]
pub struct Group {
    /// One for each generic parameter.
    pub types: Vec<Vec<ElementName>>,
    pub schedules: Vec<Schedule>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Cpu,
    Gpu,
}

/// A clause, with one size picked from each of its lists.
#[derive(Clone)]
pub struct Schedule {
    pub clause: Ident,
    pub target: Target,
    pub sizes: Vec<Size>,
    pub hints: Hints,
}

#[derive(Clone)]
pub struct Size {
    pub axis: Ident,
    pub tile: u32,
    /// Written with `<=`.
    pub whole: bool,
}

#[derive(Clone, Default)]
pub struct Hints {
    pub warps: Option<(u32, u32)>,
    pub occupancy: Option<u32>,
    pub stages: Option<u32>,
    pub cluster: Option<u32>,
    pub max_blocks: Option<u32>,
    pub registers: Option<u32>,
    pub slices: Option<u32>,
    /// Each names an axis.
    pub rows: Option<Ident>,
    pub split: Option<Ident>,
    pub few: Option<Ident>,
    pub balance: Option<Ident>,
    pub prefetch: Vec<Ident>,
    pub stream: Vec<Ident>,
    pub keep: Vec<Ident>,
    pub hold: Vec<Ident>,
    /// Each hint as the author wrote it.
    written: Vec<String>,
}

impl Parse for Attribute {
    fn parse(input: ParseStream) -> Result<Self> {
        let (mut groups, mut group, mut facts) = (Vec::new(), Group::default(), Facts::default());
        let mut tunes = false;
        while !input.is_empty() {
            let (clause, content): (Ident, _);
            clause = input.parse()?;
            if clause == "tune" {
                (tunes, _) = (true, input.parse::<Option<Token![,]>>()?);
                continue;
            }
            parenthesized!(content in input);
            if clause == "types" && !group.types.is_empty() && !group.schedules.is_empty() {
                groups.push(std::mem::take(&mut group));
            }
            match clause.to_string().as_str() {
                "types" => group.types.extend(separated(&content, |input| one_or_more(input, ElementName::parse))?),
                "cpu" => group.schedules.extend(schedules(&clause, &[Target::Cpu], &content)?),
                "gpu" | "sm_80" => group.schedules.extend(schedules(&clause, &[Target::Gpu], &content)?),
                "tile" => group.schedules.extend(schedules(&clause, &[Target::Cpu, Target::Gpu], &content)?),
                "operands" | "looped" | "cut" | "group" => facts.parse(&clause, &content)?,
                _ => refuse!(
                    clause,
                    "expected `types`, `tile`, `gpu`, `sm_80`, `cpu`, `group`, `operands`, `looped`, `cut` or `tune`"
                ),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if !groups.is_empty() && group.schedules.is_empty() {
            refuse!(group.types[0][0].name, "these types need schedules of their own, after this clause");
        }
        groups.push(group);
        Ok(Self { groups, facts, tunes })
    }
}

fn schedules(clause: &Ident, targets: &[Target], input: ParseStream) -> Result<Vec<Schedule>> {
    let (mut choices, mut hints) = (vec![Vec::new()], Hints::default());
    while !input.is_empty() {
        let name: Ident = input.parse()?;
        let whole = input.parse::<Option<Token![<=]>>()?.is_some();
        if !whole {
            input.parse::<Token![=]>()?;
        }
        if name.to_string().starts_with(char::is_uppercase) {
            let sizes = one_or_more(input, count)?.into_iter().map(|tile| [Size { axis: name.clone(), tile, whole }]);
            choices = sizes.flat_map(|size| choices.iter().map(move |others| [&others[..], &size].concat())).collect();
        } else if targets.contains(&Target::Gpu) || name == "few" {
            hints.parse(&name, input)?;
        } else {
            refuse!(name, "the CPU takes no hint but `few`: put this one in a `gpu(..)` clause");
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    let schedule = |target, sizes: &Vec<Size>| Schedule {
        clause: clause.clone(),
        target,
        sizes: sizes.clone(),
        hints: hints.clone(),
    };
    Ok(targets.iter().flat_map(|&target| choices.iter().map(move |sizes| schedule(target, sizes))).collect())
}

impl Schedule {
    /// The schedule of a clause that lists one size for each axis, and is for one kind of device.
    pub fn written(clause: &str) -> Self {
        let mut attribute: Attribute = syn::parse_str(clause).expect("the macro writes well-formed clauses");
        attribute.groups.remove(0).schedules.remove(0)
    }

    /// The sizes of the axes that it holds whole.
    pub fn whole_sizes(&self) -> Vec<u32> {
        self.sizes.iter().filter(|size| size.whole).map(|size| size.tile).collect()
    }

    /// Whether it replaces the other GPU schedules on sm_80.
    pub fn is_for_sm_80(&self) -> bool {
        self.clause == "sm_80"
    }
}

/// The clause that makes this schedule alone.
impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |size: &Size| format!("{} {} {}", size.axis, if size.whole { "<=" } else { "=" }, size.tile);
        let mut items: Vec<String> = self.sizes.iter().map(size).collect();
        if self.target == Target::Cpu {
            items.extend(self.hints.few.iter().map(|axis| format!("few = {axis}")));
            return write!(formatter, "cpu({})", items.join(", "));
        }
        items.extend(self.hints.written.iter().cloned());
        let clause = if self.clause == "tile" { "gpu".into() } else { self.clause.to_string() };
        write!(formatter, "{clause}({})", items.join(", "))
    }
}

impl Hints {
    /// Those that suit any GPU and any tile size.
    pub fn for_any_gpu(&self) -> Self {
        let is_kept = |hint: &&String| hint.starts_with("rows ") || hint.starts_with("split ");
        let written = self.written.iter().filter(is_kept).cloned().collect();
        Self { rows: self.rows.clone(), split: self.split.clone(), written, ..Self::default() }
    }

    fn parse(&mut self, name: &Ident, input: ParseStream) -> Result<()> {
        self.written.push(format!("{name} = {}", input.fork().parse::<TokenTree>()?).replace(" ,", ","));
        match name.to_string().as_str() {
            "occupancy" => self.occupancy = Some(count(input)?),
            "stages" => self.stages = Some(count(input)?),
            "slices" => self.slices = Some(count(input)?),
            "cluster" => self.cluster = Some(count(input)?),
            "max_blocks" => self.max_blocks = Some(count(input)?),
            "rows" => self.rows = Some(input.parse()?),
            "split" => self.split = Some(input.parse()?),
            "balance" => self.balance = Some(input.parse()?),
            "few" => self.few = Some(input.parse()?),
            "prefetch" => self.prefetch = one_or_more(input, Ident::parse)?,
            "stream" => self.stream = one_or_more(input, Ident::parse)?,
            "hold" => self.hold = one_or_more(input, Ident::parse)?,
            "keep" => self.keep = one_or_more(input, Ident::parse)?,
            "registers" => match count(input)? {
                cap @ 24..=255 => self.registers = Some(cap),
                _ => refuse!(name, "a thread has 24 to 255 registers"),
            },
            "warps" => match one_or_more(input, count)?[..] {
                [rows, columns] if rows * columns <= 32 => self.warps = Some((rows, columns)),
                _ => refuse!(name, "expected `warps = (rows, columns)`, with at most 32 in all"),
            },
            _ => refuse!(name, "no such hint; an axis's name starts with a capital letter"),
        }
        Ok(())
    }
}

fn count(input: ParseStream) -> Result<u32> {
    let literal: LitInt = input.parse()?;
    match literal.base10_parse()? {
        count @ 1..=65535 => Ok(count),
        _ => refuse!(literal, "expected a number from 1 to 65535"),
    }
}

/// An item, or several in brackets or parentheses.
fn one_or_more<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let content;
    if input.peek(token::Bracket) {
        bracketed!(content in input);
    } else if input.peek(token::Paren) {
        parenthesized!(content in input);
    } else {
        return Ok(vec![item(input)?]);
    }
    separated(&content, item)
}

fn separated<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    if input.is_empty() {
        return Err(input.error("expected at least one item"));
    }
    Ok(Punctuated::<T, Token![,]>::parse_terminated_with(input, item)?.into_iter().collect())
}
