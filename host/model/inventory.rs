//! The tensors that a blueprint calls for, checked against the files' headers and the device before any is loaded.
//!
//! Loading would find the same faults, but for a large model only after many seconds and gigabytes.

use tile_runtime::Device;

use super::Dtype;
use crate::checkpoint::weights::WeightFiles;
use crate::error::{Error, Result};
use crate::families::{Blueprint, HEAD, Positions, Shape, StoredNorm, StoredProjection};

/// Refuses weights that disagree with `blueprint` or do not fit `device`.
///
/// As in transformers, a head that the config ties is untied if it is stored with values of its own.
pub(crate) fn verify(blueprint: &mut Blueprint, dtype: Dtype, weights: &WeightFiles, device: &Device) -> Result<()> {
    // This comes first because comparing the table with the head reads them.
    Inventory::take(blueprint, dtype, weights)?.check_fits(device)?;
    if blueprint.tied_head && weights.differ(blueprint.token_table, HEAD)? {
        blueprint.tied_head = false;
        Inventory::take(blueprint, dtype, weights)?.check_fits(device)?;
    }
    Ok(())
}

/// The memory that the tensors checked so far will take.
struct Inventory<'a> {
    weights: &'a WeightFiles,
    dtype: Dtype,
    /// On the device.
    bytes: usize,
    /// In the host's memory, where each in turn is converted.
    staging_bytes: usize,
}

impl<'a> Inventory<'a> {
    fn take(blueprint: &Blueprint, dtype: Dtype, weights: &'a WeightFiles) -> Result<Self> {
        let (Shape { width, head_width, vocabulary, context, .. }, size) =
            (blueprint.shape, dtype.activations().size());
        let mut inventory = Self { weights, dtype, bytes: 0, staging_bytes: 0 };
        inventory.tensor(blueprint.token_table_in(weights), &[vocabulary, width], size)?;
        if let Positions::Learned(table) = blueprint.positions {
            inventory.tensor(table, &[context, width], size)?;
        }
        for layer in &blueprint.layers {
            for norm in [&layer.attention_norm, &layer.mlp_norm].into_iter().chain(layer.output_norms.iter().flatten())
            {
                inventory.norm(norm, width)?;
            }
            layer.head_norms.iter().flatten().try_for_each(|norm| inventory.norm(norm, head_width))?;
            layer.router.iter().try_for_each(|router| inventory.projection(router, false))?;
            for projection in [&layer.qkv, &layer.attention_out, &layer.up, &layer.down] {
                inventory.projection(projection, dtype.is_quantised())?;
            }
        }
        inventory.norm(&blueprint.final_norm, width)?;
        if !blueprint.tied_head {
            inventory.tensor(HEAD, &[vocabulary, width], size)?;
        }
        Ok(inventory)
    }

    fn norm(&mut self, StoredNorm { module, has_bias, .. }: &StoredNorm, width: usize) -> Result<()> {
        self.tensor(&format!("{module}.weight"), &[width], size_of::<f32>())?;
        if *has_bias {
            self.tensor(&format!("{module}.bias"), &[width], size_of::<f32>())?;
        }
        Ok(())
    }

    fn projection(&mut self, stored: &StoredProjection, is_quantised: bool) -> Result<()> {
        for (part, _) in stored.parts_in(self.weights) {
            let (mut shape, outputs) = (stored.shape_of(&part), part.outputs.len());
            if stored.transposed {
                shape.reverse();
            }
            self.weights.check(&part.name, &shape)?;
            let count = outputs * stored.inputs;
            // A quantised weight takes a byte, and an output a scale. They are made from a copy in `f32`.
            let (bytes, copy) = match is_quantised {
                true => (count + outputs * size_of::<f32>(), count * size_of::<f32>()),
                false => (count * self.dtype.activations().size(), 0),
            };
            self.add(bytes, bytes + copy);
            if stored.has_bias {
                self.tensor(&part.bias(), &part.shape, size_of::<f32>())?;
            }
        }
        Ok(())
    }

    fn tensor(&mut self, name: &str, stored_shape: &[usize], element_bytes: usize) -> Result<()> {
        self.weights.check(name, stored_shape)?;
        let bytes = stored_shape.iter().product::<usize>() * element_bytes;
        self.add(bytes, bytes);
        Ok(())
    }

    fn add(&mut self, bytes: usize, staging_bytes: usize) {
        self.bytes += bytes;
        self.staging_bytes = self.staging_bytes.max(staging_bytes);
    }

    fn check_fits(&self, device: &Device) -> Result<()> {
        let needed = self.bytes + if device.is_gpu() { 0 } else { self.staging_bytes };
        match device.available_bytes()? {
            available if available < needed => Err(Error::TooLarge { device: device.to_string(), needed, available }),
            _ => Ok(()),
        }
    }
}
