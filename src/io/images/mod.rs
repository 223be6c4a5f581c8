//! Images, volumes and traces on disk.

mod picture;
mod settings;
mod swc;
mod volume;

pub use picture::read_image;
pub(crate) use picture::{decode, write_image};
pub(crate) use settings::TemplateSettings;
pub use swc::read_swc;
pub(crate) use swc::write_swc;
pub use volume::read_volume;
