//! Pictures of tubes: stacks of candidate patches, and volumes with a known centreline.

use crate::Result;
use crate::template::GreyImage;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// `count` noisy 20×10 patches, each two views of a dark tube. The tube is centred, upright and as wide as the
/// default template's only in patch `best`.
pub fn patches(count: usize, best: usize, seed: u64) -> Result<GreyImage> {
    const SIDE: usize = 10;
    const TRUE_RADIUS: f32 = 2.0;
    let mut random = Pcg64::seed_from_u64(seed);
    let from_middle = |index: usize| index as f32 - (SIDE - 1) as f32 / 2.0;
    let mut pixels = Vec::new();
    for patch in 0..count {
        let views = [-1.0, 1.0].map(|side: f32| match patch == best {
            true => (0.0, 0.0, TRUE_RADIUS),
            false => {
                (side * random.random_range(0.7..3.0), random.random_range(-0.5..0.5), random.random_range(1.0..3.5))
            }
        });
        for row in 0..SIDE {
            for (offset, slope, radius) in views {
                for column in 0..SIDE {
                    let distance = (from_middle(column) - offset - slope * from_middle(row)).abs();
                    let ground = (distance - radius + 0.5).clamp(0.0, 1.0);
                    pixels.push((200.0 * ground + random.random_range(10.0..45.0)) as u8);
                }
            }
        }
    }
    GreyImage::new(2 * SIDE, count * SIDE, pixels)
}
