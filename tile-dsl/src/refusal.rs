//! Stops a build with a message that names axes and parameters.
//!
//! rustc shows a failed constant at the call of the function that holds it. So a public function repeats the checks
//! that its callees make, and the author sees a line of their own.

use crate::Dim;
use crate::lowering::Side;

/// Fails unless `holds`, with the `words` end to end.
pub(crate) const fn require(holds: bool, words: &[&str]) {
    if holds {
        return;
    }
    let (mut text, mut length, mut word) = ([0; 1024], 0, 0);
    while word < words.len() {
        let bytes = words[word].as_bytes();
        text.split_at_mut(length).1.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
        (length, word) = (length + bytes.len(), word + 1);
    }
    match str::from_utf8(text.split_at(length).0) {
        Ok(text) => panic!("{}", text),
        Err(_) => unreachable!(),
    }
}

/// A tile's threads are a rectangle, so it needs an axis for each side.
pub(crate) const fn require_two_sides<R: Dim, C: Dim>() {
    let way = match (R::SIDE, C::SIDE) {
        (Side::Rows, Side::Rows) => "rows",
        (Side::Columns, Side::Columns) => "columns",
        _ => return,
    };
    let remedy = " in this kernel, so no tile has both. Take a view of them a row at a time, with `at`, or reduce it with \
                  `reduce_rows`. A product of the two goes to an `Atomic`, with `add_product`";
    require(false, &["axes `", R::NAME, "` and `", C::NAME, "` both lie along the ", way, remedy]);
}
