//! The tensors that a blueprint calls for, checked against the files' headers and the device before any is loaded.
//!
//! Loading would find the same faults, but for a large model only after many seconds and gigabytes.

use tile_runtime::Device;

use super::Dtype;
use super::layout::{Form, Layouts, Piece, Role};
use crate::checkpoint::weights::WeightFiles;
use crate::error::{Error, Result};
use crate::families::{Blueprint, Positions, Shape, StoredNorm, StoredProjection};

/// Refuses weights that disagree with `blueprint` or do not fit `device`, and says if any cannot stay as they are stored.
///
/// As in transformers, a head that the config ties is untied if it is stored with values of its own.
pub(crate) fn verify(blueprint: &mut Blueprint, dtype: Dtype, weights: &WeightFiles, device: &Device) -> Result<()> {
    // This comes first because comparing the table with the head reads them.
    let inventory = Inventory::take(blueprint, dtype, weights)?;
    inventory.check_fits(device)?;
    if blueprint.tied_head && weights.differ(blueprint.token_table, blueprint.head)? {
        blueprint.tied_head = false;
        Inventory::take(blueprint, dtype, weights)?.check_fits(device)?;
    }
    if let [first, rest @ ..] = &inventory.widened[..] {
        let others = rest.len();
        weights.remark(&format!(
            "note: {first} and {others} more are widened to 16 bits, since no kernel takes their form"
        ));
    }
    Ok(())
}

/// The memory that the tensors checked so far will take.
struct Inventory<'a> {
    weights: &'a WeightFiles,
    layouts: Layouts,
    /// On the device.
    bytes: usize,
    /// In the host's memory, where each in turn is converted.
    staging_bytes: usize,
    /// The quantised tensors that should have stayed so, and cannot.
    widened: Vec<String>,
}

impl<'a> Inventory<'a> {
    fn take(blueprint: &Blueprint, dtype: Dtype, weights: &'a WeightFiles) -> Result<Self> {
        let (Shape { width, head_width, context, .. }, activations) = (blueprint.shape, dtype.activations(blueprint));
        let layouts = Layouts { dtype, activations };
        let mut inventory = Self { weights, layouts, bytes: 0, staging_bytes: 0, widened: Vec::new() };
        inventory.projection(&blueprint.token_table_in(weights), Role::Table)?;
        if let Positions::Learned(table) = blueprint.positions {
            inventory.tensor(table, &[context, width], activations.size())?;
        }
        for layer in &blueprint.layers {
            for norm in [&layer.attention_norm, &layer.mlp_norm].into_iter().chain(layer.output_norms.iter().flatten())
            {
                inventory.norm(norm, width)?;
            }
            layer.head_norms.iter().flatten().try_for_each(|norm| inventory.norm(norm, head_width))?;
            layer.router.iter().try_for_each(|router| inventory.projection(router, Role::Router))?;
            [&layer.qkv, &layer.attention_out].into_iter().try_for_each(|it| inventory.projection(it, Role::Layer))?;
            [&layer.up, &layer.down].into_iter().try_for_each(|it| inventory.projection(it, Role::of_mlp(layer)))?;
        }
        inventory.norm(&blueprint.final_norm, width)?;
        blueprint.own_head().iter().try_for_each(|head| inventory.projection(head, Role::Table))?;
        Ok(inventory)
    }

    fn norm(&mut self, StoredNorm { module, has_bias, .. }: &StoredNorm, width: usize) -> Result<()> {
        self.tensor(&format!("{module}.weight"), &[width], size_of::<f32>())?;
        if *has_bias {
            self.tensor(&format!("{module}.bias"), &[width], size_of::<f32>())?;
        }
        Ok(())
    }

    fn projection(&mut self, stored: &StoredProjection, role: Role) -> Result<()> {
        for band in self.layouts.bands(stored, role, self.weights)? {
            self.bytes += band.bytes(stored.inputs);
            for Piece { part, coded, .. } in &band.pieces {
                let mut shape = stored.shape_of(part);
                if stored.transposed {
                    shape.reverse();
                }
                if coded.is_none() {
                    self.weights.check(&part.name, &shape)?;
                } else if band.form == Form::Wide && self.layouts.dtype == Dtype::Auto && role != Role::Router {
                    self.widened.push(part.name.clone());
                }
                // A transposed matrix is read whole, and one that is then rounded as `f32`.
                let copy =
                    if band.form == Form::Wide || !stored.transposed { 0 } else { stored.inputs * size_of::<f32>() };
                self.add(0, (band.bytes(stored.inputs) / band.outputs + copy) * part.outputs.len());
                if stored.has_bias {
                    self.tensor(&part.bias(), &part.shape, size_of::<f32>())?;
                }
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
