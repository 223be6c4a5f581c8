//! The layout of each scene. All lengths are metres.

use super::Scene;
use super::hard_scenes::{self, Script, Vehicle};
use super::raycast::Solid;
use super::route::Route;
use super::scanner::{Pattern, Scanner};
use nalgebra::{Isometry2, Point2, Vector2, Vector3};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use std::f32::consts::{FRAC_PI_2, PI};

/// Nothing stands nearer than this to the middle of a street.
const LANE: f32 = 2.8;
const CAR: [f32; 3] = [4.3, 1.8, 1.5];
const ROOM: [f32; 2] = [9.0, 7.0];
const CEILING: f32 = 3.0;
const WALL_THICKNESS: f32 = 0.2;
const DOOR: [f32; 2] = [1.6, 2.2];
const CORRIDOR_WIDTH: f32 = 2.4;

/// Solids on a flat floor, and the way through them.
pub(super) struct World {
    pub solids: Vec<Solid>,
    pub ceiling: f32,
    pub route: Route,
    pub sensor_height: f64,
    pub scanner: Scanner,
    pub vehicles: Vec<Vehicle>,
    /// Without one, the config tells how the sensor moves.
    pub script: Option<Script>,
}

impl World {
    pub fn new(scene: Scene, length: f64, rng: &mut Pcg64Mcg) -> Self {
        match scene {
            Scene::Street => street(length as f32, rng),
            Scene::Rooms => rooms(length as f32, false, rng),
            Scene::LookAlikeRooms => rooms(length as f32, true, rng),
            Scene::Corridor => corridor(length as f32, rng),
            Scene::PassingTraffic => hard_scenes::passing_traffic(rng),
            Scene::QueueMovesOff => hard_scenes::queue_moves_off(rng),
            Scene::OwnRoof => hard_scenes::own_roof(rng),
            Scene::GuardRails => hard_scenes::guard_rails(rng),
            Scene::BareTunnel => hard_scenes::bare_tunnel(rng),
            Scene::GapAtCorner => hard_scenes::gap_at_corner(rng),
            Scene::HalfScans => hard_scenes::slices(2, 7.0, rng),
            Scene::FifthScans => hard_scenes::slices(5, 3.0, rng),
            Scene::MissesAtMaxRange => hard_scenes::misses_at_max_range(rng),
            Scene::PlanarScanner => hard_scenes::planar_scanner(rng),
            Scene::NarrowCone => hard_scenes::narrow_cone(rng),
            Scene::Dome => hard_scenes::dome(rng),
            Scene::Swung => hard_scenes::swung(rng),
            Scene::Stairs => hard_scenes::stairs(rng),
        }
    }

    fn indoors(solids: Vec<Solid>, corners: &[[f32; 2]]) -> Self {
        let scanner = Pattern::Spinning(-25.0, 25.0).into();
        Self { ceiling: CEILING, sensor_height: 1.1, scanner, ..Self::outdoors(solids, route(corners, 1.2)) }
    }

    pub fn outdoors(solids: Vec<Solid>, route: Route) -> Self {
        let scanner = Pattern::Spinning(-20.0, 10.0).into();
        Self { solids, ceiling: f32::INFINITY, route, sensor_height: 1.8, scanner, vehicles: Vec::new(), script: None }
    }
}

pub(super) fn route(corners: &[[f32; 2]], spacing: f64) -> Route {
    Route::through(&corners.iter().map(|corner| corner.map(f64::from)).collect::<Vec<_>>(), spacing)
}

pub(super) fn street(length: f32, rng: &mut Pcg64Mcg) -> World {
    let (width, depth) = (0.3 * length, 0.2 * length);
    let corners = [[0.0, 0.0], [width, 0.0], [width, depth], [0.0, depth], [0.0, 0.0]];
    let mut solids = Vec::new();
    for (side, corner) in corners[..4].iter().enumerate() {
        let world_from_side = Isometry2::new((*corner).into(), side as f32 * FRAC_PI_2);
        for left in [1.0, -1.0] {
            line_the_street(&mut solids, world_from_side, [width, depth][side % 2], left, rng);
        }
    }
    let (near, far) = (Vector2::zeros(), Vector2::new(width, depth));
    solids.retain(|solid| {
        let (low, high) = solid.footprint();
        // The route cuts the corners, so the inside keeps more distance.
        let inside = low > near.add_scalar(LANE + 0.5) && high < far.add_scalar(-LANE - 0.5);
        inside || (0..2).any(|axis| high[axis] < near[axis] - LANE || low[axis] > far[axis] + LANE)
    });
    let start = [width - (width / 2.0).min(30.0), 0.0];
    let route = route(&[start, corners[1], corners[2], corners[3], corners[0], start], 7.0);
    World::outdoors(solids, route)
}

/// Buildings, and in front of them cars, posts and trees, along the x axis of one side of the block.
pub(super) fn line_the_street(
    solids: &mut Vec<Solid>,
    world_from_side: Isometry2<f32>,
    length: f32,
    left: f32,
    rng: &mut Pcg64Mcg,
) {
    let at = |along: f32, aside: f32, z: f32| {
        let ground = world_from_side * Point2::new(along, left * aside);
        [ground.x, ground.y, z]
    };
    let heading = world_from_side.rotation.angle();
    let mut along = -20.0;
    while along < length + 10.0 {
        let size = [rng.random_range(6.0..22.0), rng.random_range(6.0..14.0), rng.random_range(4.0..16.0)];
        let base = at(along + size[0] / 2.0, rng.random_range(8.0..17.0) + size[1] / 2.0, 0.0);
        solids.push(Solid::block(base, size, heading + rng.random_range(-0.2..0.2)));
        along += size[0] + rng.random_range(1.0..12.0);
    }
    along = -10.0;
    while along < length + 10.0 {
        let verge = rng.random_range(5.5..8.0);
        match rng.random_range(0..3) {
            0 => solids.push(Solid::block(at(along, 4.6, 0.0), CAR, heading + rng.random_range(-0.1..0.1))),
            1 => solids.push(Solid::block(at(along, verge, 0.0), [0.3, 0.3, 6.0], heading)),
            _ => {
                let radius = rng.random_range(1.2..2.4);
                solids.push(Solid::block(at(along, verge, 0.0), [0.5, 0.5, 3.0], rng.random_range(0.0..PI)));
                solids.push(Solid::Ball { centre: Vector3::from(at(along, verge, 2.5 + radius)), radius });
            }
        }
        along += rng.random_range(5.0..14.0);
    }
}

/// Two rows of rooms, joined at both ends. The route passes through the middle of each.
pub(super) fn rooms(length: f32, alike: bool, rng: &mut Pcg64Mcg) -> World {
    let [width, depth] = ROOM;
    let columns = ((length / 2.0 - depth) / width).round().max(1.0) as usize + 1;
    let mut solids = Vec::new();
    let first_room = rng.clone();
    for (column, row) in (0..columns).flat_map(|column| [(column, 0), (column, 1)]) {
        let (west, east) = (column > 0, column + 1 < columns);
        let across = !(west && east);
        if alike {
            *rng = first_room.clone();
        }
        let doors = [east, across && row == 0, west, across && row == 1];
        room(&mut solids, [column as f32 * width, row as f32 * depth], doors, rng);
    }
    let end = (columns - 1) as f32 * width;
    World::indoors(solids, &[[0.0, 0.0], [end, 0.0], [end, depth], [0.0, depth], [0.0, 0.0]])
}

fn corridor(length: f32, rng: &mut Pcg64Mcg) -> World {
    let end = length + ROOM[0];
    let wall =
        |side: f32| Solid::block([end / 2.0, side * CORRIDOR_WIDTH / 2.0, 0.0], [length, WALL_THICKNESS, CEILING], 0.0);
    let mut solids = vec![wall(1.0), wall(-1.0)];
    room(&mut solids, [0.0, 0.0], [true, false, false, false], rng);
    room(&mut solids, [end, 0.0], [false, false, true, false], rng);
    World::indoors(solids, &[[-3.0, 0.0], [end + 3.0, 0.0]])
}

/// Four walls, with `doors` to the east, north, west and south, and furniture clear of the ways between them.
fn room(solids: &mut Vec<Solid>, [x, y]: [f32; 2], doors: [bool; 4], rng: &mut Pcg64Mcg) {
    for (side, door) in doors.into_iter().enumerate() {
        let world_from_wall = Isometry2::new(Vector2::new(x, y), side as f32 * FRAC_PI_2);
        let (distance, width) = (ROOM[side % 2] / 2.0, ROOM[1 - side % 2]);
        let mut piece = |from: f32, to: f32, bottom: f32| {
            let middle = world_from_wall * Point2::new(distance, (from + to) / 2.0);
            let size = [WALL_THICKNESS, to - from, CEILING - bottom];
            solids.push(Solid::block([middle.x, middle.y, bottom], size, world_from_wall.rotation.angle()));
        };
        piece(-width / 2.0, -DOOR[0] / 2.0, 0.0);
        piece(-DOOR[0] / 2.0, DOOR[0] / 2.0, if door { DOOR[1] } else { 0.0 });
        piece(DOOR[0] / 2.0, width / 2.0, 0.0);
    }
    for [east, north] in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]].repeat(2) {
        let base = [x + east * rng.random_range(1.9..4.0), y + north * rng.random_range(1.8..3.0), 0.0];
        let size = [rng.random_range(0.4..1.6), rng.random_range(0.3..0.9), rng.random_range(0.6..2.4)];
        solids.push(Solid::block(base, size, rng.random_range(0.0..PI)));
    }
}
