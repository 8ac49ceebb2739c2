//! What a session holds on its device.

use tilegpt::engine::{Gpt2Config, RandomWeights, Session, Slots, Transformer, f16};
use tilegpt::{Device, Dtype};

on_both_devices!(running_allocates_nothing, memory_grows_at_most_linearly);

fn model(device: &Device) -> Transformer<f16> {
    let blueprint = Gpt2Config::new(2, 3, 48, 331, 1024).blueprint().unwrap();
    Transformer::load(device, &blueprint, Dtype::F16, &RandomWeights { seed: 4 }).unwrap()
}

fn running_allocates_nothing(device: &Device) {
    let model = model(device);
    let weights = device.allocated_bytes();
    for batch in [1, 3] {
        let mut session = Session::new(&model, batch, 5, 16).unwrap();
        let before = device.allocated_bytes();
        assert!(before > weights);

        // A graph keeps its tensors alive, so even a temporary one would be counted.
        session.set_prompt(0, &vec![1; batch * 5]).unwrap();
        let prefill = device.capture(|| session.prefill()).unwrap();
        let burst = session.capture_burst().unwrap();
        prefill.replay().unwrap();
        // This runs past the caches' end, which must be harmless.
        (0..20).try_for_each(|_| burst.replay()).unwrap();
        device.synchronize().unwrap();
        assert_eq!(device.allocated_bytes(), before);
    }
    assert_eq!(device.allocated_bytes(), weights);
}

fn memory_grows_at_most_linearly(device: &Device) {
    let model = model(device);
    let weights = device.allocated_bytes();
    let bytes = |batch, length| {
        let mut session = Session::new(&model, batch, length, length).unwrap();
        session.set_prompt(0, &vec![1; batch * length]).unwrap();
        let _graph = device.capture(|| session.prefill()).unwrap();
        device.allocated_bytes() - weights
    };
    let base = bytes(2, 100);
    for larger in [bytes(20, 100), bytes(2, 1000)] {
        assert!(base < larger && larger <= 10 * base, "{base} bytes grew to {larger}");
    }
}
