//! Images, volumes and traces on disk.

mod picture;
mod settings;

pub use picture::read_image;
pub(crate) use picture::write_image;
pub(crate) use settings::TemplateSettings;
