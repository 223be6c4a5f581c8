//! What a settings file holds for the template cost.

use super::read_image;
use crate::template::GreyImage;
use crate::{Backend, Result};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The settings that `template-cost` and its node share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TemplateSettings {
    pub backend: Backend,
    pub threads: usize,
    /// Empty for the default template.
    pub template: PathBuf,
}

impl TemplateSettings {
    pub fn load_template(&self) -> Result<GreyImage> {
        if self.template.as_os_str().is_empty() { Ok(GreyImage::tube_template()) } else { read_image(&self.template) }
    }
}
