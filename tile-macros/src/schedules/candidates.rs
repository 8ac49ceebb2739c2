//! Schedules that suit the parts that a kernel's axes play. Some may not be legal for it, which planning finds out.

use crate::attribute::{Schedule, Target};
use crate::kernel::Kernel;
use crate::plan;
use tile_plan::ElementType;
use tile_plan::plan::{BOX_WIDTH, Coverage, Side};

/// The elements of a tile without products that keep a GPU's memory busy, and that suit a CPU's first cache.
const AREA: u32 = 4096;
/// The lengths up to which a default holds one axis whole, and each of two.
const LONG_LADDER: &[u32] = &[128, 256, 512, 1024, 2048, 4096, 8192, 16_384];
const SHORT_LADDER: &[u32] = &[64, 128, 256];
/// A product's rows and columns, the best for large matrices first.
const MATRIX_TILES: [[u32; 2]; 10] =
    [[128, 256], [256, 128], [128, 192], [192, 128], [128, 128], [64, 256], [128, 64], [64, 128], [64, 64], [64, 32]];

pub struct Candidates<'a> {
    kernel: &'a Kernel,
    /// The indices that fill a box of the narrowest operand.
    depth: u32,
    has_packed: bool,
}

/// A size for each part that an axis can play.
#[derive(Clone, Copy)]
struct Tile<'a> {
    rows: u32,
    columns: u32,
    /// For the looped axes of a kernel with products.
    looped: u32,
    /// For each whole axis in turn. The last serves all that follow.
    whole: &'a [u32],
}

impl<'a> Candidates<'a> {
    pub fn new(kernel: &'a Kernel, generics: &[ElementType]) -> Self {
        let elements = plan::elements_of(kernel, generics).unwrap_or_default();
        let operands = kernel.products.factors.iter().flatten().filter_map(|&place| *elements.get(place)?);
        Self {
            kernel,
            has_packed: operands.clone().any(ElementType::is_packed),
            depth: BOX_WIDTH / operands.map(ElementType::index_bytes).min().unwrap_or(2),
        }
    }

    /// A few that are sound for any size of call.
    pub fn defaults(&self, target: Target) -> Vec<Schedule> {
        let held = Vec::from_iter(self.axes().filter(|&(coverage, _)| coverage == Coverage::Whole));
        let ladder = match held[..] {
            [] => &[1],
            [(_, Side::Columns)] if !self.kernel.products.exist() => LONG_LADDER,
            _ => SHORT_LADDER,
        };
        // The CPU skips what is dead of a row, so that a few lengths serve it.
        let stride = if target == Target::Cpu && ladder == LONG_LADDER { 3 } else { 1 };
        let mut schedules = Vec::new();
        for whole in ladder.chunks(stride).map(|lengths| &lengths[lengths.len() - 1..]) {
            let tile = |[rows, columns]: [u32; 2], looped| Tile { rows, columns, looped, whole };
            let tiles = match (self.kernel.products.exist(), target) {
                (false, _) => vec![tile(self.plain_tile(whole[0]), 0)],
                (true, Target::Cpu) => vec![tile([64, 128], if self.is_matrix_product() { 128 } else { 64 })],
                (true, Target::Gpu) if !self.is_matrix_product() => {
                    vec![tile([if whole[0] > 128 { 64 } else { 128 }; 2], 64.max(self.depth))]
                }
                (true, Target::Gpu) => {
                    // One sum of the largest tile takes half of a thread's registers, which leaves none to widen codes in.
                    let skipped = usize::from(self.kernel.products.factors.len() > 1 || self.has_packed);
                    [[128, 256], [128, 128], [64, 64]][skipped..].iter().map(|&sizes| tile(sizes, self.depth)).collect()
                }
            };
            schedules.extend(tiles.into_iter().map(|tile| {
                // A thread then holds 16 elements of each tile, which leaves registers for a body of many.
                let is_one_row = !self.kernel.products.exist() && whole == [1] && tile.rows == 1;
                self.schedule(target, tile, &if is_one_row { ", warps = (1, 4)".to_owned() } else { self.hold() })
            }));
        }
        schedules
    }

    /// Many that are worth timing in the place of `schedule`.
    pub fn around(&self, schedule: &Schedule) -> Vec<Schedule> {
        let (target, whole) = (schedule.target, schedule.whole_sizes());
        let mut candidates = Vec::new();
        let mut add = |[rows, columns, looped]: [u32; 3], whole: &[u32], hints: &str| {
            candidates.push(self.schedule(target, Tile { rows, columns, looped, whole }, hints));
        };
        match (self.kernel.products.exist(), target) {
            (false, _) => self.plain_candidates(target, &whole, add),
            (true, Target::Cpu) => {
                for (rows, looped) in [32, 64, 128, 256].into_iter().flat_map(|rows| [(rows, 128), (rows, 256)]) {
                    add([rows, 128, looped], &whole, "");
                }
            }
            (true, Target::Gpu) if self.is_matrix_product() => self.matrix_candidates(&whole, add),
            (true, Target::Gpu) => {
                for (rows, hints) in [(128, ""), (192, ""), (64, ""), (64, ", occupancy = 2"), (64, ", occupancy = 3")]
                {
                    [64, 128, 32]
                        .into_iter()
                        .for_each(|looped| add([rows, 64, looped], &whole, &(self.hold() + hints)));
                }
            }
        }
        candidates
    }

    /// The rows and columns of a tile without products, beside a whole axis of this length.
    fn plain_tile(&self, whole: u32) -> [u32; 2] {
        let has = |coverage, side| self.axes().any(|axis| axis == (coverage, side));
        let is_transposed = |place| {
            matches!(self.kernel.tiled_axes_of(place)[..], [_, last] if self.kernel.axes[last].side == Some(Side::Rows))
                && self.kernel.parameters[place].tensor().is_some_and(|it| !self.kernel.is_looped(it))
        };
        if whole > 1 {
            [(AREA / whole).clamp(1, 16), (AREA / whole).max(16)]
        } else if self.kernel.group().is_some() {
            [32, 128]
        } else if has(Coverage::Looped, Side::Rows) || self.kernel.tensors().any(|(place, _)| is_transposed(place)) {
            [64, 64]
        } else if has(Coverage::Grid, Side::Rows) && !has(Coverage::Looped, Side::Columns) {
            [8, 256]
        } else {
            [1, 2048]
        }
    }

    fn plain_candidates(&self, target: Target, whole: &[u32], mut add: impl FnMut([u32; 3], &[u32], &str)) {
        let powers = |low: u32, high: u32| (low.ilog2()..=high.ilog2()).map(|power| 1 << power);
        if let Some(&longest) = whole.iter().max() {
            let shorter = Vec::from_iter(whole.iter().map(|length| (length * 3 / 4).max(1)));
            let most = if target == Target::Cpu { 4 * AREA } else { 2 * AREA };
            for other in powers((most / 8 / longest).clamp(1, 16), (most / longest).clamp(1, 128)) {
                [whole, &shorter].into_iter().for_each(|whole| add([other, other, 0], whole, ""));
            }
            return;
        }
        for (rows, columns) in powers(1, 256).flat_map(|rows| powers(32, 2 * AREA).map(move |columns| (rows, columns)))
        {
            let is_cpus = rows * columns == AREA;
            if (AREA / 4..=2 * AREA).contains(&(rows * columns)) && (target == Target::Gpu || is_cpus) {
                add([rows, columns, 0], whole, "");
            }
            // A thread then has adjacent rows, whose shifted loads overlap.
            if target == Target::Gpu && (512..=2048).contains(&columns) && rows * columns <= 2 * AREA {
                add([rows, columns, 0], whole, ", warps = (1, 4)");
            }
        }
    }

    fn matrix_candidates(&self, whole: &[u32], mut add: impl FnMut([u32; 3], &[u32], &str)) {
        let name = |axis: usize| &self.kernel.axes[axis].name;
        let looped = self.kernel.axes.iter().find(|axis| axis.coverage == Coverage::Looped);
        let split = looped.map(|axis| format!(", split = {}", axis.name)).unwrap_or_default();
        for [rows, columns] in MATRIX_TILES {
            let (area, tile) = (rows * columns, [rows, columns, self.depth]);
            add(tile, whole, &self.hold());
            if rows.min(columns) >= 128 {
                add(tile, whole, ", cluster = 2");
            }
            if area <= 64 * 128 {
                add(tile, whole, ", occupancy = 2");
                add([rows, columns, 2 * self.depth], whole, "");
            }
            if area <= 128 * 128 && rows <= columns {
                add(tile, whole, &split);
            }
        }
        if let Some([rows, columns]) = self.kernel.plane().map(|plane| plane.map(name)) {
            let hints = format!(", rows = {columns}, few = {rows}{split}, balance = {columns}");
            [16, 32].into_iter().for_each(|few| add([few, 64, 2 * self.depth], whole, &hints));
        }
    }

    /// Whether both axes of a product's result are in the grid, as opposed to attention's.
    fn is_matrix_product(&self) -> bool {
        self.kernel.plane().is_some_and(|[_, columns]| self.kernel.axes[columns].coverage == Coverage::Grid)
    }

    /// The hint for the looped operands that several products take, beside an `add_product`, whose traffic leaves L2 no
    /// time to copy them twice.
    fn hold(&self) -> String {
        let Kernel { products, parameters, .. } = self.kernel;
        let uses = |place| products.factors.iter().filter(|factors| factors.contains(&place)).count();
        let held = self.kernel.tensors().filter(|&(place, it)| self.kernel.is_looped(it) && uses(place) > 1);
        let names = Vec::from_iter(held.map(|(place, _)| parameters[place].name.to_string()));
        if names.is_empty() || products.totals.is_empty() {
            String::new()
        } else {
            format!(", hold = [{}]", names.join(", "))
        }
    }

    /// The coverage and the side of each axis that has a size.
    fn axes(&self) -> impl Iterator<Item = (Coverage, Side)> {
        let axes = self.kernel.sized.iter().filter_map(|size| self.kernel.axes.iter().find(|it| it.name == size.axis));
        axes.map(|axis| (axis.coverage, axis.side.unwrap_or(Side::Columns)))
    }

    /// Each of the GPU's `hints` follows a comma.
    fn schedule(&self, target: Target, tile: Tile, hints: &str) -> Schedule {
        let mut whole = tile.whole.iter().chain(tile.whole.last().into_iter().cycle());
        let sizes = self.kernel.sized.iter().zip(self.axes()).map(|(size, axis)| match axis {
            (Coverage::Whole, _) => format!("{} <= {}", size.axis, whole.next().unwrap_or(&1)),
            (Coverage::Looped, _) if self.kernel.products.exist() => format!("{} = {}", size.axis, tile.looped),
            (_, Side::Rows) => format!("{} = {}", size.axis, tile.rows),
            _ => format!("{} = {}", size.axis, tile.columns),
        });
        let sizes = sizes.collect::<Vec<_>>().join(", ");
        let clause = if target == Target::Cpu { format!("cpu({sizes})") } else { format!("gpu({sizes}{hints})") };
        Schedule::written(&clause.replace("(, ", "("))
    }
}
