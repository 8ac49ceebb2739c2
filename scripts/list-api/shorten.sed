# Makes a listing easier to read, and keeps it from changing when an item moves between private modules.

# The line of the `impl` says as much.
/::(clone|eq|fmt|hash)(<[^(]*>)?\(&self/d
/^impl .*StructuralPartialEq/d

# public-api omits the colon in `Item: core::..`.
s/([a-z])(core|tile_dsl)::/\1: \2::/g

s/\b(core|alloc|std)::([a-z0-9_]+::)*([A-Z])/\3/g
s/\b([a-z_]+)::([a-z0-9_]+::)+([A-Z]|b?f16\b)/\1::\3/g
s/<Device as tile_dsl::Launcher>/Device/g
