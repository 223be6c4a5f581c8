//! The occupancy grid as Nav2's map server reads it: a PGM image and a YAML file.

use crate::Result;
use crate::io::atomic::PendingFile;
use crate::slam::OccupancyGrid;
use std::path::Path;

const IMAGE: &str = "map.pgm";

pub(super) fn files(grid: &OccupancyGrid, folder: &Path) -> Result<[PendingFile; 2]> {
    let image = PendingFile::with(&folder.join(IMAGE), |file| {
        write!(file, "P5\n{} {}\n255\n", grid.width, grid.height)?;
        // An image starts at the top, which is the highest y.
        let mut rows = grid.cells.chunks(grid.width).rev();
        rows.try_for_each(|row| file.write_all(&row.iter().map(|&cell| grey(cell)).collect::<Vec<_>>()))
    })?;
    let description = PendingFile::with(&folder.join("map.yaml"), |file| {
        let [x, y] = grid.origin;
        writeln!(file, "image: {IMAGE}\nmode: trinary\nresolution: {:?}", grid.resolution)?;
        // The free threshold lies just under the grey of unknown cells: (255 - 205) / 255 is 0.19608.
        writeln!(file, "origin: [{x:.6}, {y:.6}, 0.0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196")
    })?;
    Ok([image, description])
}

fn grey(cell: i8) -> u8 {
    match cell {
        OccupancyGrid::OCCUPIED => 0,
        OccupancyGrid::FREE => 254,
        _ => 205,
    }
}
