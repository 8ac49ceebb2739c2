//! The formats of packed matrices.
//!
//! A row is padded to whole *blocks* of 128 columns. It holds the low bits of all its codes, then their high bits, and
//! then each group's numbers. Rows come in *strips* of eight, and any range of strips is a matrix. On a GPU a strip's
//! rows take turns, a *piece* at a time, so that what a warp fetches at once is contiguous.

/// The columns of a block.
pub const PACKED_BLOCK: u32 = 128;
/// The rows of a strip.
pub const STRIP: u32 = 8;

/// The bytes of a piece of the first plane. One of the second, or of the numbers, is a block's.
pub const PIECE_BYTES: u32 = 64;

/// Where a GPU's strip has one `byte` of a `row`'s plane or numbers, which `start` there in a row and have such pieces.
#[inline(always)]
pub const fn in_strip(start: u32, piece: u32, row: u32, byte: u32) -> u32 {
    let within = byte & piece.wrapping_sub(1);
    STRIP * (start + byte - within) + piece * row + within
}

/// How a packed matrix's code `q` stands for a value, given the numbers that its group shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Coding {
    /// `scale * (q - 8)`, in 4 bits.
    Int4,
    /// `scale * (q - zero)`, in 4 bits. The zero is a whole number from 0 to 16.
    Int4Zero,
    /// `scale * q + minimum`, in 4 bits.
    Int4Min,
    /// `scale * (q - 16)`, in 5 bits.
    Int5,
    /// `scale * q + minimum`, in 5 bits.
    Int5Min,
    /// `scale * (q - 32)`, in 6 bits. Its groups have 16 columns.
    Int6,
    /// `scale * (q - 128)`, in 8 bits.
    Int8,
    /// `scale` times the `e4m3` whose bits are `q`.
    Fp8,
}

/// What a group has beside its scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offset {
    /// Nothing: this code stands for zero.
    Fixed(u32),
    Zero,
    Minimum,
}

impl Coding {
    /// In the order of their discriminants.
    #[doc(hidden)]
    pub const ALL: [Self; 8] =
        [Self::Int4, Self::Int4Zero, Self::Int4Min, Self::Int5, Self::Int5Min, Self::Int6, Self::Int8, Self::Fp8];

    /// The bits of a code.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        // A `match` would become a table in a GPU's global memory.
        0x8865_5444 >> (4 * self as u32) & 0xf
    }

    /// How many numbers a group has: its scale, and then its zero or its minimum if it has one.
    #[inline(always)]
    pub const fn numbers(self) -> usize {
        // As in `bits`.
        1 + (0b1_0110 >> self as u32 & 1)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub const fn offset(self) -> Offset {
        match self {
            Self::Int4Zero => Offset::Zero,
            Self::Int4Min | Self::Int5Min => Offset::Minimum,
            Self::Fp8 => Offset::Fixed(0),
            _ => Offset::Fixed(1 << (self.bits() - 1)),
        }
    }

    /// The bits of a code that lie in a row's first plane, and in its second.
    #[doc(hidden)]
    #[inline(always)]
    pub const fn planes(self) -> [u32; 2] {
        [self.bits() / 4 * 4, self.bits() % 4]
    }
}

/// A coding, and the size of its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub coding: Coding,
    /// A group has 2 to this power columns.
    pub shift: u32,
}

impl Format {
    /// A GPU's lane fetches one word of numbers for every 32 columns, which limits how small a group can be.
    pub const fn new(coding: Coding, group: usize) -> Option<Self> {
        let fits = if matches!(coding, Coding::Int6) { group == 16 } else { group >= 32 && group <= 1 << 30 };
        if fits && group.is_power_of_two() { Some(Self { coding, shift: group.ilog2() }) } else { None }
    }

    pub const fn group(self) -> usize {
        1 << self.shift
    }

    /// What a launch gives in place of the stride along a row.
    pub const fn to_word(self) -> u64 {
        self.coding as u64 | (self.shift as u64) << 3
    }

    #[inline(always)]
    pub const fn from_word(word: u64) -> Self {
        let coding = match word % 8 {
            0 => Coding::Int4,
            1 => Coding::Int4Zero,
            2 => Coding::Int4Min,
            3 => Coding::Int5,
            4 => Coding::Int5Min,
            5 => Coding::Int6,
            6 => Coding::Int8,
            _ => Coding::Fp8,
        };
        Self { coding, shift: word as u32 >> 3 }
    }

    /// Where the second plane of a row of so many columns starts, and where its numbers do.
    #[inline(always)]
    pub const fn starts(self, columns: u32) -> [u32; 2] {
        let bytes_a_bit = columns.div_ceil(PACKED_BLOCK) * (PACKED_BLOCK / 8);
        [bytes_a_bit * self.coding.planes()[0], bytes_a_bit * self.coding.bits()]
    }

    /// Where the numbers of a column's group are, counted from the row's first.
    #[inline(always)]
    pub const fn numbers_of(self, column: u32) -> u32 {
        (column >> self.shift) * 2 * self.coding.numbers() as u32
    }

    /// The bytes of numbers that a row has for a block. Blocks in one group have the same.
    #[inline(always)]
    pub const fn numbers_a_block(self) -> u32 {
        self.numbers_of(PACKED_BLOCK - 1) + 2 * self.coding.numbers() as u32
    }

    /// The bytes of a row. Its padding has groups too, whose numbers are zeros.
    pub const fn row_bytes(self, columns: u32) -> usize {
        let groups = (columns.next_multiple_of(PACKED_BLOCK) as usize).div_ceil(self.group());
        self.starts(columns)[1] as usize + groups * 2 * self.coding.numbers()
    }
}

/// The order of a block's codes within a plane, which is the one in which its device reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeOrder {
    /// For the CPU. Adjacent bytes hold adjacent columns, and their higher bits later runs of columns.
    Bytes,
    /// For the tensor cores. Each of four lanes has words of its own, with one byte for each of the four codes that it
    /// gives to a step of 16 columns. The bytes' higher bits hold later steps.
    Lanes,
}

impl CodeOrder {
    /// The byte of a block's plane of so many `bits` that holds a column's, and the place of the lowest in it.
    #[inline(always)]
    pub const fn place(self, bits: u32, column: u32) -> (u32, u32) {
        if matches!(self, Self::Bytes) {
            return (column % (16 * bits), column / (16 * bits) * bits);
        }
        let (step, pair, lane, second) = (column / 16, column / 8 % 2, column / 2 % 4, column % 2);
        // One mask takes a pair of short codes out of a word's halves, and whole bytes are widened in their order.
        let byte = if bits == 8 { 2 * pair + second } else { pair + 2 * second };
        let (word, run) = (step * bits / 8, if bits < 4 { bits } else { 4 });
        (4 * (word / 4 * 16 + lane * run + word % 4) + byte, step * bits % 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_survives_its_word() {
        for (place, coding) in Coding::ALL.into_iter().enumerate() {
            let format = Format::new(coding, 16).or(Format::new(coding, 1 << 30)).unwrap();
            assert_eq!((Format::from_word(format.to_word()), coding as usize), (format, place));
        }
    }

    #[test]
    fn each_order_fills_a_plane_exactly() {
        for (order, bits) in
            [CodeOrder::Bytes, CodeOrder::Lanes].into_iter().flat_map(|it| [1, 2, 4, 8].map(|b| (it, b)))
        {
            let mut plane = [0u32; 128];
            for (byte, bit) in (0..PACKED_BLOCK).map(|column| order.place(bits, column)) {
                plane[byte as usize] += ((1 << bits) - 1) << bit;
            }
            assert!(plane[..16 * bits as usize].iter().all(|&byte| byte == 0xff), "{order:?} of {bits} bits");
        }
    }
}
