//! Short scenes in which odometry tends to go wrong, each with its own motion and sensor. Lengths are metres.

use super::raycast::Solid;
use super::scanner::{Pattern, Scanner};
use super::scenes::{World, line_the_street, rooms, route, street};
use super::{ROCKING, Sway};
use nalgebra::{Isometry2, Vector3};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use std::f64::consts::TAU;

const LANE_WIDTH: f32 = 3.3;
const STILL: Sway = [(0.0, 1.0); 3];
/// A sensor held in a walker's hand.
const CARRIED: Sway = [(0.04, 1.1), (0.04, 1.9), (0.1, 2.9)];
/// Its turn rate peaks at about 250°/s.
const SWUNG: Sway = [(0.25, 1.3), (0.3, 1.7), (1.2, 1.9)];
/// The run and the rise of a flight of stairs, and the way from its foot to that of the next.
const FLIGHT: (f64, f64, f64) = (3.2, 1.8, 6.4);

/// How the sensor moves along the route. Everything here is smooth enough to differentiate twice.
#[derive(Clone, Copy)]
pub(super) struct Script {
    pub seconds: f64,
    /// The distance after some seconds.
    pub distance: fn(f64) -> f64,
    /// The height gained after some distance.
    pub climb: fn(f64) -> f64,
    /// Its periods are seconds at this speed, so that it stops when the sensor does.
    pub sway: (Sway, f64),
}

/// A vehicle that drives along x.
pub(super) struct Vehicle {
    pub solid: Solid,
    pub speed: f64,
    /// The share of the sensor's own distance that it covers too.
    pub following: f64,
}

impl Script {
    fn driving(seconds: f64, distance: fn(f64) -> f64) -> Option<Self> {
        Some(Self { seconds, distance, climb: |_| 0.0, sway: (ROCKING, 8.0) })
    }

    fn walking(sway: Sway) -> Self {
        let bob = |distance: f64| 0.02 * (TAU * distance / 0.7).sin();
        Self { seconds: 11.0, distance: |seconds| 1.2 * ramp(seconds, 0.3, 1.2), climb: bob, sway: (sway, 1.2) }
    }
}

/// The integral of a rate that rises smoothly from 0 at `start` to 1 at `start + span`.
fn ramp(at: f64, start: f64, span: f64) -> f64 {
    let share = ((at - start) / span).clamp(0.0, 1.0);
    span * share.powi(3) * (1.0 - share / 2.0) + (at - start - span).max(0.0)
}

/// A straight street along x, with this many lanes on the left and on the right of the sensor's.
fn avenue(lanes: [f32; 2], rng: &mut Pcg64Mcg) -> World {
    let mut solids = Vec::new();
    for (lanes, left) in lanes.into_iter().zip([1.0, -1.0]) {
        line_the_street(&mut solids, Isometry2::translation(-60.0, left * lanes * LANE_WIDTH), 200.0, left, rng);
    }
    World::outdoors(solids, route(&[[-10.0, 0.0], [200.0, 0.0]], 10.0))
}

/// A lorry whose tail is at `tail`, and where its nose is.
fn lorry(tail: f32, lane: f32, rng: &mut Pcg64Mcg) -> (Solid, f32) {
    let size = [rng.random_range(8.0..13.0), 2.5, rng.random_range(2.7..3.5)];
    (Solid::block([tail + size[0] / 2.0, lane * LANE_WIDTH, 0.4], size, 0.0), tail + size[0])
}

pub(super) fn passing_traffic(rng: &mut Pcg64Mcg) -> World {
    let mut vehicles = Vec::new();
    for (lane, speed) in [(0.8, rng.random_range(2.0..5.0)), (1.8, -rng.random_range(6.0..10.0))] {
        let mut tail = rng.random_range(-70.0..-60.0);
        while tail < 90.0 {
            let (solid, nose) = lorry(tail, lane, rng);
            vehicles.push(Vehicle { solid, speed, following: 0.0 });
            tail = nose + rng.random_range(3.0..9.0);
        }
    }
    World { vehicles, script: Script::driving(8.0, |_| 0.0), ..avenue([2.0, 0.0], rng) }
}

pub(super) fn queue_moves_off(rng: &mut Pcg64Mcg) -> World {
    let places = [(5.0, 0.0), (-19.0, 0.0), (-23.0, 1.0), (-7.0, 1.0), (9.0, 1.0), (2.0, -1.0)];
    let queued = |(tail, lane): (f32, f32)| {
        let solid = lorry(tail + rng.random_range(-1.0..1.0), lane, rng).0;
        Vehicle { solid, speed: 0.0, following: 1.0 }
    };
    let vehicles = places.map(queued).into();
    World {
        vehicles,
        script: Script::driving(10.0, |seconds| 8.0 * ramp(seconds, 1.5, 6.0)),
        ..avenue([1.0, 1.0], rng)
    }
}

/// Already at speed, down a street and round its corner.
fn corner(seconds: f64, scanner: Scanner, rng: &mut Pcg64Mcg) -> World {
    World { scanner, script: Script::driving(seconds, |seconds| 5.0 * seconds), ..street(300.0, rng) }
}

pub(super) fn own_roof(rng: &mut Pcg64Mcg) -> World {
    let roof = Solid::block([-0.8, 0.0, -2.2], [5.6, 2.0, 1.95], 0.0);
    let bars = [-2.8, -1.4, 1.2].map(|x| Solid::block([x, 0.0, -0.25], [0.08, 1.9, 0.12], 0.0));
    let scanner = Scanner { body: [roof].into_iter().chain(bars).collect(), ..Pattern::Spinning(-25.0, 10.0).into() };
    World { sensor_height: 2.5, ..corner(10.0, scanner, rng) }
}

/// Three seconds are missing, in which the car turns the corner.
pub(super) fn gap_at_corner(rng: &mut Pcg64Mcg) -> World {
    corner(11.0, Scanner { gap: 27..57, ..Pattern::Spinning(-20.0, 10.0).into() }, rng)
}

pub(super) fn slices(slices: usize, seconds: f64, rng: &mut Pcg64Mcg) -> World {
    corner(seconds, Scanner { slices, ..Pattern::Spinning(-20.0, 10.0).into() }, rng)
}

pub(super) fn misses_at_max_range(rng: &mut Pcg64Mcg) -> World {
    corner(8.0, Scanner { reports_misses: true, ..Pattern::Spinning(-15.0, 25.0).into() }, rng)
}

/// Only posts at a fixed pitch, and a sign or a tree here and there, tell one stretch from the next.
pub(super) fn guard_rails(rng: &mut Pcg64Mcg) -> World {
    let mut solids = Vec::new();
    for (aside, outwards) in [(5.2, 1.0), (-3.4, -1.0)] {
        solids.push(Solid::block([100.0, aside, 0.45], [400.0, 0.08, 0.32], 0.0));
        let post = |post: i32| Solid::block([4.0 * post as f32, aside + 0.1 * outwards, 0.0], [0.12, 0.12, 0.75], 0.0);
        solids.extend((-25..75).map(post));
        let mut along = rng.random_range(-100.0..-80.0);
        while along < 300.0 {
            let (verge, radius) = (aside + outwards * rng.random_range(3.0..12.0), rng.random_range(1.5..3.0));
            solids.push(Solid::block([along, verge, 0.0], [0.3, 0.3, 2.5], 0.0));
            solids.push(match rng.random_bool(0.5) {
                true => Solid::block([along, verge, 2.0], [0.2, 2.0 * radius, 2.5], 0.0),
                false => Solid::Ball { centre: Vector3::new(along, verge, 2.0 + radius), radius },
            });
            along += rng.random_range(15.0..45.0);
        }
    }
    let script = Script::driving(8.0, |seconds| 14.0 * seconds + 8.0 * ramp(seconds, 1.0, 6.0));
    World { script, ..World::outdoors(solids, route(&[[-10.0, 0.0], [300.0, 0.0]], 10.0)) }
}

/// Buttresses line its mouth. Once they are out of range, the car slows from 12 to 6 m/s.
pub(super) fn bare_tunnel(rng: &mut Pcg64Mcg) -> World {
    const CEILING: f32 = 5.5;
    let mut solids = Vec::new();
    for left in [1.0, -1.0] {
        solids.push(Solid::block([100.0, left * 4.5, 0.0], [400.0, 1.0, CEILING], 0.0));
        let mut along = -40.0;
        while along < 30.0 {
            let size = [rng.random_range(0.6..2.5), rng.random_range(1.5..3.5), rng.random_range(2.0..CEILING)];
            solids.push(Solid::block([along, left * 4.0, 0.0], size, 0.0));
            along += rng.random_range(4.0..9.0);
        }
    }
    let script = Script::driving(13.0, |seconds| 12.0 * seconds - 6.0 * ramp(seconds, 7.0, 3.5));
    let open = World::outdoors(solids, route(&[[-10.0, 0.0], [300.0, 0.0]], 10.0));
    World { script, ceiling: CEILING, scanner: Pattern::Spinning(-20.0, 20.0).into(), ..open }
}

/// Through a door, and round a corner in the next room.
fn walk(pattern: Pattern, script: Script, rng: &mut Pcg64Mcg) -> World {
    World { scanner: pattern.into(), script: Some(script), ..rooms(25.0, false, rng) }
}

pub(super) fn planar_scanner(rng: &mut Pcg64Mcg) -> World {
    let rolling = Script { climb: |_| 0.0, ..Script::walking(STILL) };
    World { sensor_height: 0.3, ..walk(Pattern::Spinning(0.0, 0.0), rolling, rng) }
}

pub(super) fn narrow_cone(rng: &mut Pcg64Mcg) -> World {
    walk(Pattern::Cone(35.0), Script::walking(CARRIED), rng)
}

pub(super) fn dome(rng: &mut Pcg64Mcg) -> World {
    walk(Pattern::Dome(-7.0, 52.0), Script::walking(CARRIED), rng)
}

pub(super) fn swung(rng: &mut Pcg64Mcg) -> World {
    walk(Pattern::Spinning(-25.0, 25.0), Script::walking(SWUNG), rng)
}

/// A stairwell whose flights run to and fro, with a landing and a cupboard at each turn.
pub(super) fn stairs(rng: &mut Pcg64Mcg) -> World {
    const STEPS: usize = 12;
    const CEILING: f32 = 9.0;
    let (run, rise) = (FLIGHT.0 as f32, FLIGHT.1 as f32);
    let mut solids = Vec::new();
    for side in [1.0, -1.0] {
        solids.push(Solid::block([0.0, side * 1.9, 0.0], [8.0, 0.2, CEILING], 0.0));
        solids.push(Solid::block([side * 3.9, 0.0, 0.0], [0.2, 4.0, CEILING], 0.0));
    }
    for (flight, forwards) in [1.0, -1.0, 1.0, -1.0].into_iter().enumerate() {
        let (foot, head) = (flight as f32 * rise, (flight + 1) as f32 * rise);
        for share in (0..STEPS).map(|step| (step as f32 + 0.5) / STEPS as f32) {
            let underside = foot + rise * (share + 0.5 / STEPS as f32) - 0.3;
            let base = [forwards * run * (share - 0.5), -forwards * 0.95, underside];
            solids.push(Solid::block(base, [run / STEPS as f32, 1.7, 0.3], 0.0));
        }
        solids.push(Solid::block([forwards * 2.7, 0.0, head - 0.2], [2.2, 3.6, 0.2], 0.0));
        let size = [0.8, rng.random_range(0.5..1.2), rng.random_range(0.8..2.0)];
        solids.push(Solid::block([forwards * 3.8, rng.random_range(-1.2..1.2), head], size, 0.0));
    }
    let climb = |distance: f64| {
        const EASING: f64 = 0.8;
        let ((run, rise, turn), from_before_foot) = (FLIGHT, distance + EASING / 2.0);
        let (flights, along) = ((from_before_foot / turn).floor(), from_before_foot.rem_euclid(turn));
        rise * (flights + (ramp(along, 0.0, EASING) - ramp(along, run, EASING)) / run)
    };
    let script = Script { seconds: 12.0, distance: |seconds| ramp(seconds, 0.3, 1.2), climb, sway: (CARRIED, 1.0) };
    let round = route(&[[-2.4, -0.8], [2.4, -0.8], [2.4, 0.8], [-2.4, 0.8], [-2.4, -0.8]], 0.8);
    let scanner = Pattern::Spinning(-45.0, 45.0).into();
    World { scanner, script: Some(script), ceiling: CEILING, sensor_height: 1.4, ..World::outdoors(solids, round) }
}
