//! A device for the CPU, and one for each stream that has been launched on. Those of one GPU share its modules.

use std::collections::BTreeMap;
use std::process;

use parking_lot::Mutex;
use tile_runtime::{Device, Result};

use crate::array::Place;

/// None is ever dropped, since that would wait on a stream that may be gone.
static DEVICES: Mutex<BTreeMap<(Place, u32), Device>> = Mutex::new(BTreeMap::new());

pub fn device_at(place: Place) -> Result<Device> {
    // A forked process, such as a data loader's worker, has none of the CPU's threads.
    let (key, mut devices) = ((place, if place == Place::Cpu { process::id() } else { 0 }), DEVICES.lock());
    if let Some(device) = devices.get(&key) {
        return Ok(device.clone());
    }
    let device = match place {
        Place::Cpu => Device::cpu()?,
        // SAFETY: the libraries use the primary context, and the device is only used while its stream is their current one.
        Place::Gpu { ordinal, .. } => unsafe { Device::from_raw_stream(ordinal, place.stream())? },
    };
    Ok(devices.entry(key).or_insert(device).clone())
}
