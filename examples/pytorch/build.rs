fn main() { tile_build::compile() }
