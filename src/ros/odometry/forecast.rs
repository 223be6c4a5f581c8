//! `imu_odom`: the last scan's state, carried forward to each IMU sample as it arrives.

use super::message::{Frames, Motion};
use crate::odometry::{ImuPredictor, ImuSample};
use crate::ros::convert::SECOND;
use crate::ros::lock;
use crate::ros::node::{Node, RESULTS};
use anyhow::Result;
use r2r::Publisher;
use r2r::nav_msgs::msg::Odometry;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Samples are kept for a scan that is still on its way: some seconds of the fastest IMUs.
const CAPACITY: usize = 4000;
/// More than the IMU's clock can be off the lidar's, and than a sample comes late.
const CLOCK_SLACK: i64 = SECOND / 4;

/// Clones share it: the executor adds samples, and the worker each scan's state.
#[derive(Clone)]
pub(super) struct Forecast(Arc<Mutex<State>>);

struct State {
    samples: VecDeque<ImuSample>,
    outlook: Outlook,
}

struct Outlook {
    publisher: Publisher<Odometry>,
    basis: Option<(ImuPredictor, Frames)>,
    /// The stamps of the last sample that was answered, and of its answer.
    published: Option<[i64; 2]>,
}

impl Forecast {
    pub fn new(node: &mut Node) -> Result<Self> {
        let outlook = Outlook { publisher: node.publisher("imu_odom", RESULTS)?, basis: None, published: None };
        Ok(Self(Arc::new(Mutex::new(State { samples: VecDeque::new(), outlook }))))
    }

    pub fn add(&self, sample: ImuSample) {
        let State { samples, outlook } = &mut *lock(&self.0);
        if samples.back().is_some_and(|last| last.stamp - sample.stamp > CLOCK_SLACK) {
            samples.clear();
            outlook.published = None;
        }
        if samples.len() == CAPACITY {
            samples.pop_front();
        }
        samples.push_back(sample);
        outlook.answer(&sample);
    }

    /// Goes on from the scan at `stamp`; or stops, without a `basis`.
    pub fn rebase(&self, stamp: i64, basis: Option<(ImuPredictor, Frames)>) {
        let State { samples, outlook } = &mut *lock(&self.0);
        outlook.basis = basis;
        let recent = samples.iter().rev().take_while(|sample| sample.stamp >= stamp - CLOCK_SLACK).count();
        samples.range(samples.len() - recent..).for_each(|sample| outlook.answer(sample));
    }

    /// The poses of a run that has ended must not go on.
    pub fn stop(&self) {
        lock(&self.0).outlook.basis = None;
    }
}

impl Outlook {
    /// Advances to the sample, and publishes unless that has been done from an earlier scan.
    fn answer(&mut self, sample: &ImuSample) {
        let Some((predictor, frames)) = &mut self.basis else { return };
        let Some(prediction) = predictor.advance(sample) else { return };
        if self.published.is_none_or(|[asked, answered]| sample.stamp > asked && prediction.stamp > answered) {
            self.published = Some([sample.stamp, prediction.stamp]);
            // `odom` reports a middleware that has failed.
            self.publisher.publish(&frames.message(&Motion::from(&prediction))).ok();
        }
    }
}
