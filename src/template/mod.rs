//! The template cost, and a tracer that follows tubes with it.
//!
//! ```
//! use scantrack::Backend;
//! use scantrack::template::{GreyImage, TemplateCost};
//!
//! let template = GreyImage::tube_template();
//! let white_then_tube = GreyImage::new(20, 20, [&[255; 200], template.pixels()].concat())?;
//! let scores = TemplateCost::new(template, Backend::Auto)?.score(&white_then_tube)?;
//! assert_eq!((scores.best, scores.costs), (1, vec![80.0, 0.0]));
//! # Ok::<(), scantrack::Error>(())
//! ```

mod cost;
mod image;

pub use self::image::GreyImage;
pub use cost::{Scores, TemplateCost};
