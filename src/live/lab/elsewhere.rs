//! The lab on a system other than Linux: it can only say so.

use super::{Experiment, Recording};
use crate::base::error::{Error, Result};

/// Cannot be had here.
pub(crate) enum LabMachine {}

impl LabMachine {
    pub(crate) fn claim() -> Result<Self> {
        let system = std::env::consts::OS;
        Err(Error::environment(format!("the lab needs Linux's network namespaces and TUN, and this is {system}")))
    }

    pub(crate) fn kernel(&self) -> String {
        match *self {}
    }

    pub(crate) fn is_in_user_namespace(&self) -> bool {
        match *self {}
    }

    pub(super) fn run(&self, _: &Experiment<'_>, _: &(dyn Fn() + Sync)) -> Result<(Recording, String)> {
        match *self {}
    }
}
