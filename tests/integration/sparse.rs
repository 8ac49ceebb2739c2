//! Checkpoints that are already 2:4.

use tilegpt::internals::{
    Activations, Gpt2Config, Half, Inputs, KvCache, Span, SparseRule, Transformer, bf16, f16, sparse_is_faster,
};
use tilegpt::{Device, Dtype};

use crate::fixtures::family::Case;
use crate::fixtures::parameters::Parameters;
use crate::fixtures::routes::assert_same_logits;
use crate::fixtures::tiny::{CONFIG, Tiny};

const ALWAYS: SparseRule = |_, _, _| true;

on_both_devices!(
    the_sparse_path_gives_the_dense_logits,
    a_product_takes_the_copy_that_the_rule_names,
    only_what_is_two_of_four_and_fits_is_packed,
    loading_packs_where_that_is_faster,
);

/// Zeroes two of every four weights, in each of the six ways.
fn pruned(mut tiny: Tiny) -> Tiny {
    const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
    tiny.change_outputs(|output, row| {
        for (group, weights) in row.chunks_mut(4).enumerate() {
            PAIRS[(output * 5 + group * group / 3) % 6].iter().for_each(|&place| weights[place] = 0.0);
        }
    });
    tiny
}

/// Returns the memory that packing took.
fn pack<T: Half>(device: &Device, model: &mut Transformer<T>, rule: SparseRule, spare_bytes: usize) -> usize {
    let before = device.allocated_bytes();
    model.pack_sparse(rule, spare_bytes).unwrap();
    device.allocated_bytes() - before
}

/// A graph keeps alive just the tensors that its launches use. This is the size of the weights that a decode step uses.
fn bytes_used<T: Half>(device: &Device, model: Transformer<T>, batch: usize) -> usize {
    let spans = vec![Span { tokens: &[1], start: 0, pages: &[0], rope_length: 0 }; batch];
    let batches = Inputs::new(device, 1, batch, batch, 1).unwrap().write(&[spans], batch).unwrap();
    let (cache, mut a) = (KvCache::new(&model, 1).unwrap(), Activations::new(&model, batch).unwrap());
    let graph = device.capture(|| model.forward(&cache, &batches[0], &mut a)).unwrap();
    drop(model);
    let with_graph = device.allocated_bytes();
    drop(graph);
    with_graph - device.allocated_bytes()
}

fn the_sparse_path_gives_the_dense_logits(device: &Device) {
    for case in Case::all() {
        check::<f16>(device, &case, Dtype::F16);
        check::<bf16>(device, &case, Dtype::Bf16);
    }
}

fn check<T: Half>(device: &Device, case: &Case, dtype: Dtype) {
    let (tiny, name) = (pruned(case.stored.tiny()), format!("{} as {dtype:?}", case.stored.name));
    let (mut sparse, dense) = (tiny.weights::<T>(device, dtype), tiny.weights(device, dtype));
    let packed_bytes = pack(device, &mut sparse, ALWAYS, usize::MAX);
    assert_same_logits(device, &sparse, &dense, &name);

    // A batch has used every packed copy, and none of the layers' dense matrices.
    let dense_bytes = tiny.layer_matrices().map(|matrix| matrix.values.len() * size_of::<T>()).sum::<usize>();
    assert!(packed_bytes > dense_bytes / 2, "{name}");
    assert_eq!(bytes_used(device, sparse, 3) + dense_bytes, bytes_used(device, dense, 3) + packed_bytes, "{name}");
}

fn a_product_takes_the_copy_that_the_rule_names(device: &Device) {
    let tiny = pruned(Tiny::random());
    let takes_sparse = |rule, batch| {
        let mut model = tiny.weights::<f16>(device, Dtype::F16);
        assert!(pack(device, &mut model, rule, usize::MAX) > 0);
        bytes_used(device, model, batch) != bytes_used(device, tiny.weights::<f16>(device, Dtype::F16), batch)
    };
    let from_three_rows: SparseRule = |rows, _, _| rows >= 3;
    assert!(takes_sparse(from_three_rows, 3));
    assert!(!takes_sparse(from_three_rows, 2));
    assert!(!takes_sparse(ALWAYS, 1), "one row goes to the dense matvec");
}

fn only_what_is_two_of_four_and_fits_is_packed(device: &Device) {
    let packed =
        |tiny: &Tiny, dtype, spare_bytes| pack(device, &mut tiny.weights::<f16>(device, dtype), ALWAYS, spare_bytes);
    let mut tiny = pruned(Tiny::random());
    let all = packed(&tiny, Dtype::F16, usize::MAX);
    assert_eq!(packed(&Tiny::random(), Dtype::F16, usize::MAX), 0);
    assert_eq!(packed(&tiny, Dtype::Int8, usize::MAX), 0);
    assert_eq!(packed(&tiny, Dtype::F16, 0), 0);
    assert!((1..all).contains(&packed(&tiny, Dtype::F16, all / 4)));

    // One matrix's last output is dense, so that matrix alone stays as it is.
    let weights = tiny.values("h.1.mlp.c_proj.weight");
    weights.chunks_mut(CONFIG.width).for_each(|outputs| outputs[CONFIG.width - 1] = 0.125);
    let mut mixed = tiny.weights::<f16>(device, Dtype::F16);
    assert!((all / 2..all).contains(&pack(device, &mut mixed, ALWAYS, usize::MAX)));
    assert_same_logits(device, &mixed, &tiny.weights(device, Dtype::F16), "mixed");
}

fn loading_packs_where_that_is_faster(device: &Device) {
    let config = Gpt2Config { layers: 1, heads: 12, width: 1536, inner: 2048, ..CONFIG };
    let tiny = || Tiny::new(&Parameters::random::<f16>(config, 1));
    let bytes = |tiny: Tiny| {
        let _model = tiny.load(device);
        device.allocated_bytes()
    };
    let is_faster = device.multiplies_sparse() && sparse_is_faster(1024, config.inner, config.width);
    assert_eq!(bytes(pruned(tiny())) > bytes(tiny()), is_faster);
}
