//! The map's exports that pass through float32, kept precise far from the origin.

use crate::Result;
use crate::io::ply;
use crate::slam::{GridConfig, Map, OccupancyGrid};
use nalgebra::Vector3;
use std::io::{self, Write};

/// Beyond this many metres, float32 has steps of half a millimetre. At UTM's northings they are half a metre.
const FAR: f64 = 4096.0;

/// A map about an origin near it.
pub(crate) struct Centred {
    map: Map,
    /// Zero for a map that starts near its own.
    origin: Vector3<f64>,
}

impl Centred {
    pub fn of(map: &Map) -> Self {
        let start = map.submaps.first().map(|placed| placed.pose.translation.vector.map(f64::round));
        let (mut map, origin) = (map.clone(), start.filter(|start| start.amax() > FAR).unwrap_or_default());
        map.submaps.iter_mut().for_each(|placed| placed.pose.translation.vector -= origin);
        Self { map, origin }
    }

    pub fn grid(&self, config: &GridConfig) -> Result<OccupancyGrid> {
        let mut grid = self.map.grid(config)?;
        grid.origin = [0, 1].map(|axis| grid.origin[axis] + self.origin[axis]);
        Ok(grid)
    }

    /// Binary PLY: floats about the map's own origin, and otherwise doubles.
    pub(super) fn write_ply(&self, file: &mut dyn Write) -> io::Result<()> {
        let points = self.map.cloud();
        if self.origin == Vector3::zeros() {
            return ply::write(file, &points, None);
        }
        writeln!(file, "ply\nformat binary_little_endian 1.0\nelement vertex {}", points.len())?;
        writeln!(file, "property double x\nproperty double y\nproperty double z\nend_header")?;
        points.into_iter().try_for_each(|point| {
            let position: [f64; 3] = (Vector3::from(point).cast() + self.origin).into();
            file.write_all(position.map(f64::to_le_bytes).as_flattened())
        })
    }
}
