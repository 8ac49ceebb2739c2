//! Every refusal, with the words that tell the author why, and the kernel as it is mended by them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

thread_local! {
    static REACHED: RefCell<BTreeSet<(String, u32)>> = RefCell::default();
}

pub fn note_refusal(file: &str, line: u32) {
    REACHED.with_borrow_mut(|reached| reached.insert((file.rsplit("src/").next().unwrap().into(), line)));
}

/// A case is an attribute, a function and a part of the message. `«wrong|right»` differs between the refused kernel and
/// the mended one. `COPY`, `SUMS` and `LINEAR` stand for functions, and are followed by any more parameters.
const CASES: &[[&str; 3]] = &[
    ["«tiles|tile»(R = 4, C = 8)", "COPY", "expected `types`, `tile`"],
    ["types(f32), tile(C = 8), types(i8)«|, tile(C = 8)»", "fn f<T>(y: Out<T, C>) {}", "schedules of their own"],
    ["«cpu|gpu»(R = 4, C = 8, occupancy = 2)", "COPY", "put this one in a `gpu(..)` clause"],
    ["gpu(R = 4, C = 8, registers = «256|255»)", "COPY", "24 to 255 registers"],
    ["gpu(R = 4, C = 8, warps = («16|8», 4))", "COPY", "at most 32 in all"],
    ["gpu(«r|R» = 4, C = 8)", "COPY", "starts with a capital letter"],
    ["tile(R = «0|1», C = 8)", "COPY", "from 1 to 65535"],
    ["tile(R = 4, C = 8«, D = 2|»)", "COPY", "no parameter has this axis"],
    ["looped(«D|C»), tile(R = 4, C = 8)", "COPY", "no parameter has this axis"],
    ["cpu(R = 4, C = 8), gpu(R = 4«|, C = 8»)", "COPY", "no size for axis `C`"],
    ["cpu(R = 4, C = 8), gpu(R = 4, C «<=|=» 8)", "COPY", "hold the same ones whole"],
    ["gpu(R = 4, C = 8, stream = [x«, z|»])", "COPY", "no such tensor"],
    ["gpu(R = 4, C = 8, stream = x, keep = «x|y»)", "COPY", "either streamed or kept"],
    ["gpu(R = 4, C = 8«, stages = 2|»)", "COPY", "for kernels that call `mma`"],
    ["gpu(R = 4, C = 8«, hold = x|»)", "COPY", "`hold` is for the views of products"],
    ["gpu(R = «64|1», C <= 4096)", "COPY", "a thread has 255. This schedule would do: `gpu(R = 2, C <= 4096)`"],
    ["cpu(R = «4096|4», C = 4096)", "COPY", "and the CPU takes"],
    ["gpu(R = «64|8», C = 1024, warps = (32, 1))", "COPY, w: Weights<f32, (R, C)>", "bytes of shared memory"],
    ["operands(«z|»), tile(R = 4, C = 8)", "COPY", "no such input"],
    // Signatures.
    ["tile(C = 8)", "fn f(y: Out<f32, C>) «-> f32|» {}", "returns nothing"],
    ["tile(C = 8)", "fn f(x: «In|Out»<f32, C>) {}", "needs an `Out`"],
    ["tile(C = 8)", "fn f(«self, |»y: Out<f32, C>) {}", "takes no `self`"],
    ["tile(C = 8)", "fn f(«_|y»: Out<f32, C>) {}", "expected a plain name"],
    ["tile(C = 8)", "fn f(y: Out<«[f32; 2]|f32», C>) {}", "expected a plain name"],
    ["tile(C = 8)", "fn f(y: Out<f32, «[C]|C»>) {}", "expected a plain name"],
    ["tile(C = 8)", "fn f(y: Out<f32«|, C»>) {}", "expected two arguments"],
    ["tile(C = 8)", "fn f(y: Out<f32, («C|R», C)>) {}", "one to five different axes"],
    ["tile(C = 8)", "fn f(y: Out<«f64|f32», C>) {}", "an element is"],
    ["tile(C = 8)", "fn f«<'a>|»(y: Out<f32, C>) {}", "generic only over element types"],
    ["«|types((f32, f32)), »tile(C = 8)", "fn f<A, B>(y: Out<A, C>, x: In<B, C>) {}", "list the types"],
    ["types(«f32|(f32, f32)»), tile(C = 8)", "fn f<A, B>(y: Out<A, C>, x: In<B, C>) {}", "a type for each"],
    ["tile(C = 8)", "fn f(y: Out<f32, (A, B, C, D, E)>, x: In<f32, («F, G, H, I|F, C»)>) {}", "at most 8 axes"],
    ["tile(«B = 2, |»R = 4, C = 8)", "fn f(y: Out<f32, (B, R, C)>) {}", "leave the others without a size"],
    ["tile(C = 8)", "fn f(y: Out<f32, (R, C)>, z: «Out|Atomic»<f32, R>) {}", "blocks would race"],
    // Tables.
    ["tile(R = 4, C = 64)", "SUMS, l: Length<«D|C», B>", "no tensor has this axis"],
    ["tile(R = 4, C = 64)", "SUMS, p: Pages<«R|C», B, 16>", "may repeat itself"],
    ["tile(R = 4, C = 64)", "SUMS, p: Pages<C, B, «24|32»>", "a power of two"],
    ["tile(R = 4, C = 64)", "SUMS, s: «Option<Segments<R, E>>|Segments<R, E>»", "cannot be optional"],
    ["tile(R = 4, C = 64)", "SUMS, s: Segments<R, E>«, t: Segments<R, E>|»", "already says this"],
    ["tile(R = 4, C = 64)", "SUMS, s: Segments<R, «(E, F)|E»>", "numbered by one axis"],
    ["tile(R = 4, C = 64)", "SUMS, s: Segments<R, E>, t: Segments<C, «F|E»>", "have one number"],
    ["tile(R = 4, C = 64)", "SUMS, s: Segments<«B|R», E>", "segments cut up a looped axis"],
    ["tile(R = 4, C = 64)", "SUMS, l: Length<C, «R|B»>", "only have untiled grid axes"],
    ["tile(R = 4, C = 64)", "SUMS, o: Origin<«C|R», B>", "a looped axis starts at 0"],
    ["tile(R = 4, C = 64«, E = 2|»)", "SUMS, z: In<f32, E>, e: Pick<E, B>", "this axis is picked"],
    ["tile(R = 4, C = 64)", "SUMS, z: In<f32, E>, e: Pick<E, B>«, l: Length<E, B>|»", "neither an origin nor a length"],
    ["tile(R = 4, C = 64, D «<=|=» 8)", "SUMS, z: In<f32, D>, p: Pages<D, B, 4>", "only a looped axis has pages"],
    ["group(Q«|, G»), tile(Q = 8)", "fn f(y: Out<f32, (Q, G)>) {}", "with two axes"],
    ["group(Q, G), tile(Q «<=|=» 8)", "fn f(y: Out<f32, (Q, G)>) {}", "groups lie along a grid axis"],
    [
        "group(Q, G), tile(Q = 8, S = 8)",
        "fn f(y: Out<f32, (B, Q, G)>, x: In<f32, («Q, |»S,)>, p: Pages<S, B, 4>) {}",
        "only one of a tensor's axes",
    ],
    ["gpu(R = 4, C = 64, split = «R|C»)", "SUMS", "only a looped axis can be split"],
    ["gpu(R = 4, C = 64, split = C)", "SUMS, z: «InOut|Out»<f32, (B, R)>", "every result is an `Out`"],
    [
        "tile(Q = 4, S = «48|32»)",
        "fn f(y: Out<f32, Q>, x: In<f32, (Q, S)>, t: In<i32, (R, W)>) { S.tiles().in_blocks::<64>(t, Q); }",
        "both axes' tile sizes, and `S` has 48",
    ],
    // Products.
    ["tile(M «<=|=» 64, N = 64, K = 64)", "LINEAR", "must be in the grid"],
    ["gpu(M = «100|128», N = 64, K = 64)", "LINEAR", "64 or 128 rows"],
    ["gpu(M = 64, N = 64, K = «20|32»)", "LINEAR", "`K` needs a multiple of 8, not 20"],
    ["gpu(M = 128, N = 256, K = «256|64»)", "LINEAR", "bytes of shared memory"],
    ["gpu(M = 64, N = «512|256», K = 64)", "LINEAR", "takes up to 256 of `N`"],
    ["gpu(M = 64, N = 64, K = 64, cluster = «3|2»)", "LINEAR", "a cluster has 2 or 4"],
    ["gpu(M = 64, N = 64, K = 64, rows = «K|N»)", "LINEAR", "`rows` names one of"],
    ["gpu(M = 64, N «<=|=» 64, K = 64, rows = N)", "LINEAR", "both axes of the result are in the grid"],
    ["gpu(M = 64, N = 64, K = 64, balance = «K|N»)", "LINEAR", "only an axis of the grid"],
    ["gpu(M = 64, N = 64, K = 64, balance = «N|M»)", "LINEAR, b: In<i8, N>", "every eighth index"],
    [
        "gpu(M = 64, N = 64, K = 64)",
        "fn f(y: Out<f32, (B, M, N)>, w: In<f16, «(N, K)|(K, N)»>, s: Segments<K, B>) { matmul(tile, w.at(k)); }",
        "last axis of a product's view",
    ],
    ["sm_80(M = «80|96», N = 64, K = 64)", "LINEAR", "an even number of warps"],
    ["sm_80(M = 64, N = «48|64», K = 64, warps = (2, 2))", "LINEAR", "or of 64 in two"],
    ["sm_80(M = 64, N = 64, K = 64«, cluster = 2|»)", "LINEAR", "neither `cluster` nor `prefetch`"],
    ["sm_80(M = 64, N = 64, K = 64«, balance = N|»)", "LINEAR", "there is no `balance`"],
    ["sm_80(M = 128, N = 256, K = 64, stages = «3|2»)", "LINEAR", "on sm_80 a block has 101376"],
    ["operands(x, w«, b|»), tile(M = 64, N = 64, K = 64)", "LINEAR, b: In<f16, N>", "two axes with a tile size"],
    ["operands(x, w, b), tile(M = 64, N = 64, K = 64)", "LINEAR, b: In<«i32|f16», (M, N)>", "holds floats or `i8`"],
    ["operands(x, w, t), tile(M = 64, N = 64, K = 64)", "LINEAR, t: Atomic<«i32|f32», (M, N)>", "an `Atomic` of `f32`"],
    ["operands(x, w, t), gpu(M = 64, N = «48|64», K = 64)", "LINEAR, t: Atomic<f32, (M, N)>", "needs a multiple of 32"],
    [
        "sm_80(M = 64, N = 64, K = 64, warps = (2, «2|1»))",
        "fn f(y: Out<f32, (M, N)>, w: In<f16, (N, K)>) { matmul(tile, w.at(k).t()); }",
        "each row in one warp",
    ],
    [
        "tile(M = 64, N = 128, K = 128)",
        "fn f(y: Out<f32, (M, N)>, x: In<«bf16|f16», (M, K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); }",
        "cannot multiply `x`, which holds `bf16`",
    ],
    [
        "tile(M = 64, N = 128, K = 128)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<i8, «(K, N)|(N, K)»>) { matmul(x, w); }",
        "the summed axis last",
    ],
    [
        "tile(M = 64, N = 128, K = 128)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Sparse<«i8|f16»>, (N, K)>) { matmul(x, w.t()); }",
        "only `f16` and `bf16` can be sparse",
    ],
    [
        "tile(M = 64, N = 128, K = «64|128»)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Sparse<f16>, (N, K)>) { matmul(x, w.t()); }",
        "has tiles of 128",
    ],
    [
        "tile(M = 64, N = 128, K = 128)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Sparse<f16>, (N, K)>) { «w.load()|matmul(x, w.t())»; }",
        "can only be multiplied by another view",
    ],
    [
        "group(M, G), tile(M = 64, N = 64, K = 128)",
        "fn f(y: Out<f32, (M, G, N)>, x: In<«Sparse<f16>|f16», (M, G, K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); }",
        "neither pages nor groups",
    ],
    [
        "tile(M = 64, N = 128, K = 128)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Packed<«i8|f16»>, (N, K)>) { matmul(x, w.t()); }",
        "packed codes stand for",
    ],
    ["gpu(C = 256«, slices = 2|»)", "fn f(y: Out<f32, C>) {}", "`slices` is for"],
    ["tile(N = 8, K = 128)", "fn f(y: Out<«Packed<f16>|f32», (N, K)>) {}", "a packed tensor is an input"],
    [
        "gpu(M = 8, N = 16, K = 128, slices = 8«, stages = 2|»)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Packed<f16>, (N, K)>) { matmul(x, w.t()); }",
        "up to 32 `slices`",
    ],
    [
        "gpu(M = 64, N = 64, K = 128«, slices = 2|»)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) { mma(x.load(), w.t(), sum); }",
        "two views",
    ],
    [
        "gpu(M = 8, N = 16, K = 128, rows = N, slices = 8)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<«f16|Packed<f16>», (N, K)>) { matmul(x, w.t()); }",
        "one side is packed",
    ],
    [
        "gpu(M = 64, N = 16, K = 128, slices = «32|4»)",
        "fn f(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Packed<f16>, (N, K)>) { matmul(x, w.t()); }",
        "bytes of shared memory",
    ],
    [
        "group(M, G), tile(M = 64, N = 64, K = 64)",
        "fn f(y: Out<f32, (M, G, N)>, x: In<f16, (M, «|G, »K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); }",
        "both of a group's axes",
    ],
    [
        "group(M, G), gpu(M = 64, N = 64, K = 64«, cluster = 2|»)",
        "fn f(y: Out<f32, (M, G, N)>, x: In<f16, (M, G, K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); }",
        "groups has no cluster",
    ],
    [
        "gpu(M = 64, N = 64, K = 64)",
        "fn f(y: Out<f32, (B, M, N)>, w: In<f16, (K, N)>, p: Pages<K, B, «4|8»>) { matmul(tile, w.at(k)); }",
        "pages have at least 8 rows",
    ],
    ["operands(a, b, c, d, e, g, h«, i|»), gpu(M = 64, N <= 16, K <= 16)", "MANY", "may be held"],
    ["operands(a, b, c, d, e, g, h, i«, j|»), sm_80(M = 64, N <= 16, K <= 16)", "MANY", "at most 8 tensors"],
];

fn function(text: &str) -> String {
    let many = "abcdeghij".chars().map(|name| format!(", {name}: In<f16, (N, K)>")).collect::<String>();
    let forms = [
        ("COPY", "y: Out<f32, (R, C)>, x: In<f32, (R, C)>".to_owned(), ""),
        ("SUMS", "y: Out<f32, (B, R)>, x: In<f32, (R, C)>".to_owned(), "C.tiles();"),
        ("LINEAR", "y: Out<f16, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>".to_owned(), "matmul(x, w.t());"),
        ("MANY", format!("y: Out<f32, (M, N)>{many}"), ""),
    ];
    let spell = |(name, parameters, body)| Some(format!("fn f({parameters}{}) {{ {body} }}", text.strip_prefix(name)?));
    forms.into_iter().find_map(spell).unwrap_or_else(|| text.into())
}

fn expand(attribute: &str, text: &str, is_mended: bool) -> syn::Result<()> {
    let pick = |text: &str| {
        let pieces = text
            .split(['«', '»'])
            .map(|piece| piece.split_once('|').map_or(piece, |both| if is_mended { both.1 } else { both.0 }));
        pieces.collect::<String>()
    };
    crate::expand(pick(attribute).parse().unwrap(), function(&pick(text)).parse().unwrap()).map(drop)
}

#[test]
fn every_refusal_names_the_kernel_and_a_remedy_that_works() {
    let mut faults = Vec::new();
    for [attribute, text, cause] in CASES {
        let message = expand(attribute, text, false).err().map(|error| error.to_string()).unwrap_or_default();
        if !message.starts_with("in kernel `f`: ") || !message.contains(cause) {
            faults.push(format!("{attribute} on {text} gave \"{message}\", not \"{cause}\""));
        }
        faults
            .extend(expand(attribute, text, true).err().map(|error| format!("{attribute} on {text}, mended: {error}")));
    }
    let missed = refusals(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "").into_iter();
    let missed = missed.filter(|place| REACHED.with_borrow(|reached| !reached.contains(place)));
    faults.extend(missed.map(|(file, line)| format!("no case reaches {file}:{line}")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The file and the line of each refusal in the source.
fn refusals(folder: &Path, prefix: &str) -> Vec<(String, u32)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != "tests") {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            found.extend(refusals(&entry.path(), &format!("{name}/")));
        } else {
            let source = fs::read_to_string(entry.path()).unwrap();
            let lines = source.lines().zip(1..).filter(|(line, _)| line.contains("refuse!("));
            found.extend(lines.map(|(_, number)| (name.clone(), number)));
        }
    }
    found
}
