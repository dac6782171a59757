//! The profiles of `profiles/`, which an installed binary has by their names.

use super::DeviceProfile;
use crate::base::{
    error::{Error, Result},
    text::same_name,
};

const SHIPPED: [(&str, &str); 2] = [
    ("cortex-m4", include_str!("../../../profiles/cortex-m4.toml")),
    ("xeon-skylake", include_str!("../../../profiles/xeon-skylake.toml")),
];

impl DeviceProfile {
    pub(crate) fn shipped(name: &str) -> Result<Self> {
        let Some((_, text)) = SHIPPED.iter().find(|(known, _)| same_name(known, name)) else {
            let names = SHIPPED.map(|(name, _)| name).join(", ");
            return Err(Error::input(format!("no such file, and none of the shipped profiles: {names}")));
        };
        Self::parse(text.as_bytes())
    }
}
