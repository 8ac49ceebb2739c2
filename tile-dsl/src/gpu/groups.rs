//! Reductions within groups. Their size is known only at the launch, so they follow no pattern among the threads, and
//! go through shared memory.

use super::layout::{self, capacity, offset};
use super::ptx;
use super::reduce::Scratch;
use crate::lowering::groups_in_tile;
use crate::refusal::require;
use crate::{Axis, Dim, Tile, Value};
use core::hint::select_unpredictable;

/// Takes as many of the tile's rows at a time as there is room for. One thread reduces each group of those.
#[inline(always)]
pub(crate) fn reduce_groups<R: Dim, A: Axis, E: Value>(
    mut tile: Tile<R, A, E>,
    members: u32,
    f: impl Fn(E, E) -> E,
) -> Tile<R, A, E> {
    if const { A::PLAN.is_producer() } {
        return tile;
    }
    let room = const {
        let room = A::PLAN.partials.bytes / size_of::<E>() as u32 / (A::PLAN.layout.capacity(A::SIDE, A::TILE));
        require(room > 0, &["no shared memory is left to reduce the groups of `", A::NAME, "`: use fewer `stages`"]);
        room
    };
    let (plan, width, groups) = (A::PLAN, capacity::<A>(), groups_in_tile(A::TILE, members));
    let (scratch, places) = (Scratch::at(plan.partials), plan.layout.along(R::SIDE));
    let lines = room.min(places);
    for row in 0..R::SLOTS {
        for pass in 0..places.div_ceil(lines) {
            let line = layout::place(plan, R::SIDE).wrapping_sub(pass * lines);
            let (start, is_due) = (line.min(lines - 1) * width, line < lines);
            for column in 0..A::SLOTS {
                let wanted = is_due & layout::is_first_replica::<R, A>(plan);
                scratch.write(start + offset::<A>(column), tile.slot(row, column), wanted);
            }
            layout::synchronize(plan);
            let mut number = ptx::thread();
            while number < lines * groups {
                let first = number / groups * width + number % groups * members;
                let mut total = scratch.read(first);
                for member in 1..members {
                    total = f(total, scratch.read(first + member));
                }
                scratch.write(first, total, true);
                number += plan.layout.threads();
            }
            layout::synchronize(plan);
            for column in 0..A::SLOTS {
                let total = scratch.read(start + offset::<A>(column) - offset::<A>(column) % members);
                tile.slots_mut()[row * A::SLOTS + column] = select_unpredictable(is_due, total, tile.slot(row, column));
            }
            layout::synchronize(plan);
        }
    }
    tile
}
