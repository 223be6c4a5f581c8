//! The occupancy grid, against a room whose walls are known.

use super::*;
use scantrack::slam::{GridConfig, OccupancyGrid};

/// The simulator's first room is centred on the origin. Its south wall is 3.4 m away, and its east door 4.5 m.
#[test]
fn walls_are_occupied_doors_free_and_the_outside_unknown() {
    let map = Drive::new(sparse(Scene::Rooms, 30.0, 21), 0.0).map(Backend::Cpu);
    let state = |band: (f32, f32), x: f64, y: f64| {
        let mut config = GridConfig::default();
        (config.resolution, config.min_height, config.max_height) = (0.25, band.0, band.1);
        let grid = map.grid(&config).unwrap();
        let [column, row] = [x - grid.origin[0], y - grid.origin[1]].map(|offset| (offset / 0.25) as usize);
        grid.cells[row * grid.width + column]
    };
    let (body, lintel) = ((-0.5, 0.5), (1.2, 1.7));
    assert_eq!(state(body, 0.1, -3.4), OccupancyGrid::OCCUPIED);
    assert_eq!(state(body, 0.1, -2.0), OccupancyGrid::FREE);
    assert_eq!(state(body, 0.1, -3.6), OccupancyGrid::UNKNOWN);
    assert_eq!(state(body, 4.4, 0.1), OccupancyGrid::FREE);
    assert_eq!(state(lintel, 4.4, 0.1), OccupancyGrid::OCCUPIED);
}

#[test]
fn an_empty_band_is_refused_by_name() {
    let mut config = SlamConfig::default();
    config.grid.min_height = 2.0;
    let message = Mapper::new(config, Backend::Cpu).err().unwrap().to_string();
    assert!(message.contains("`slam.grid.min_height`"), "{message}");
}
