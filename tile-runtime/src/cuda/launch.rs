//! Puts one launch on a stream, through `cuLaunchKernelEx`.

use std::{ffi::c_void, ptr};

use cust::sys;
use tile_dsl::launch::{Architecture, Code, GpuCode};

use super::{
    Gpu, architecture,
    card::Card,
    driver::check,
    memory::InStream,
    module::Function,
    stream::Stream,
    tensor_map::{self, Descriptor},
    workspace::Workspace,
};
use crate::{
    Error, Result,
    launch::{Call, Launch, Words, slots},
};

/// A launch with its module loaded and its parameters encoded, so that issuing it is all that a stream capture sees.
pub struct Dispatch<'a> {
    pub call: &'a Call,
    card: &'a Card,
    code: &'static GpuCode,
    function: Function,
    blocks: u32,
    maps: Vec<Descriptor>,
    words: Words,
    /// The word that says whether the launch overlaps, which is not known until it is issued.
    overlap_word: Option<usize>,
    /// A workspace for this launch alone, which is freed once it has been issued.
    _workspace: Option<InStream>,
}

impl<'a> Dispatch<'a> {
    /// `is_direct` says that it goes to the device's stream, and not into a graph of the device's own. It leaves the
    /// context current.
    pub fn new(gpu: &'a Gpu, launch: &'a Launch, is_direct: bool) -> Result<Self> {
        let (Launch { call, variant, tiles, .. }, card) = (launch, &*gpu.card);
        let Code::Gpu(code) = &variant.code else { return Err(Error::NoCode { kernel: call.kernel.name }) };
        card.make_current()?;
        let function = card.modules.function(card, code, *tiles)?;
        let maps = code.persistent.iter().flat_map(|persistent| persistent.maps);
        let maps = maps.map(|map| tensor_map::encode(card, launch, map)).collect::<Result<_>>()?;
        let mut words = launch.words();
        let overlap_word = code.persistent.as_ref().is_some_and(|blocks| blocks.preloads).then_some(words.len());
        words.extend(overlap_word.map(|_| 0));
        let mut _workspace = None;
        if let Some(split) = code.split {
            let slots = slots(code, card.multiprocessors);
            let bytes = Workspace::bytes(slots, split.slot_bytes);
            let address = match is_direct && gpu.queue.lock().may_reorder()? {
                true => _workspace.insert(Workspace::alone(gpu, bytes)?).address,
                false => gpu.workspace.address(gpu, bytes)?,
            };
            words.extend([address, slots.into()]);
        }
        let blocks = call.blocks(code, *tiles, card.multiprocessors).min(function.max_blocks);
        Ok(Self { call, card, code, function, blocks, maps, words, overlap_word, _workspace })
    }

    /// Code for sm_80 has no way to wait for the launch before.
    pub fn can_overlap(&self) -> bool {
        architecture::of(self.code, self.card.architecture) == Architecture::Sm90a
    }

    /// The context must be current.
    pub fn issue(&self, stream: &Stream, overlaps: bool) -> Result<()> {
        let mut words = Words::from_slice(&self.words);
        if let Some(place) = self.overlap_word {
            words[place] = overlaps.into();
        }
        let mut both: [*mut c_void; 2] = [self.maps.as_ptr().cast_mut().cast(), words.as_mut_ptr().cast()];
        let parameters = &mut both[usize::from(self.maps.is_empty())..];
        let code = Config::with(self.code, self.blocks, stream.handle(), overlaps, |config| {
            // SAFETY: the launch was checked against a truthful kernel, the driver copies the parameters before it
            // returns, and a tensor's memory is not freed until the stream has drained.
            unsafe { (self.card.driver.launch)(config, self.function.handle, parameters.as_mut_ptr(), ptr::null_mut()) }
        });
        check(self.code.entry, code)
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: sys::CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

impl Config {
    /// Lends `body` a configuration, whose attributes live on this function's stack.
    pub fn with<R>(
        code: &GpuCode,
        blocks: u32,
        stream: sys::CUstream,
        overlaps: bool,
        body: impl FnOnce(&Self) -> R,
    ) -> R {
        let cluster = code.persistent.as_ref().map_or(1, |persistent| persistent.cluster);
        let both = [
            Attribute::new(Attribute::CLUSTER_DIMENSION, [cluster, 1, 1]),
            Attribute::new(Attribute::PROGRAMMATIC_STREAM_SERIALIZATION, [1, 0, 0]),
        ];
        let attributes = &both[usize::from(cluster == 1)..1 + usize::from(overlaps)];
        body(&Self {
            grid: [blocks, 1, 1],
            block: [code.threads, 1, 1],
            shared_bytes: code.shared_bytes,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        })
    }
}

/// `CUlaunchAttribute`: an id, and at offset 8 a union of 64 bytes.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 3],
    rest: [u32; 13],
}

impl Attribute {
    const CLUSTER_DIMENSION: u32 = 4;
    const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;

    fn new(id: u32, value: [u32; 3]) -> Self {
        Self { id, padding: 0, value, rest: [0; 13] }
    }
}

const _: () = assert!(size_of::<Config>() == 56 && size_of::<Attribute>() == 72);
