//! The page shows only code that is compiled and run here.

const PAGE: &str = include_str!("../../../../docs/tutorial.md");
const SOURCES: [&str; 4] = [
    include_str!("../../src/lib.rs"),
    include_str!("kernels.rs"),
    include_str!("tools.rs"),
    include_str!("joining.rs"),
];

#[test]
fn every_rust_block_is_an_excerpt() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let blocks: Vec<_> = PAGE.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let is_quoted = |source: &&str| unindented(source).contains(&unindented(block));
        assert!(SOURCES.iter().any(is_quoted), "this block is in no source file:{block}");
    }
}
