//! The page shows only code that is compiled and run, here or by `make test-python`.

const PAGE: &str = include_str!("../../../../docs/tutorial.md");
const SOURCES: [&str; 6] = [
    include_str!("../../src/lib.rs"),
    include_str!("kernels.rs"),
    include_str!("tools.rs"),
    include_str!("joining.rs"),
    include_str!("../../../pytorch/src/lib.rs"),
    include_str!("../../../pytorch/layers.py"),
];

#[test]
fn every_block_of_code_is_an_excerpt() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let blocks: Vec<_> = ["```rust", "```python"]
        .iter()
        .flat_map(|fence| PAGE.split(fence).skip(1))
        .filter_map(|rest| rest.split("```").next())
        .collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let is_quoted = |source: &&str| unindented(source).contains(&unindented(block));
        assert!(SOURCES.iter().any(is_quoted), "this block is in no source file:{block}");
    }
}
