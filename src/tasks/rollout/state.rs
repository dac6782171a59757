//! How far each service has moved, and the actions that change one part of that.

use crate::model::network::{BySide, Side};

/// The default is today.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ServiceState {
    /// A place in its list of upgrades.
    pub(super) program: usize,
    /// In each role.
    pub(super) enables_tls13: BySide<bool>,
    /// The group that the policy asks for.
    pub(super) enables_group: BySide<bool>,
    pub(super) raises_header_limit: bool,
    pub(super) disables_channel_binding: bool,
    pub(super) roots: HeldRoots,
    /// `None` while it serves today's chains.
    pub(super) serves: Option<NewChain>,
    /// On the links of [`State::takes_client_chain`].
    pub(super) presents_new_chain: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum HeldRoots {
    #[default]
    Today,
    Both,
    New,
}

/// How a server holds its new chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NewChain {
    pub(super) beside: Beside,
    pub(super) is_cross_signed: bool,
}

/// Which of today's chains stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Beside {
    Nothing,
    First,
    Second,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct State {
    pub(super) services: Vec<ServiceState>,
    /// For each link, whether its server is to be shown the client's new chain.
    pub(super) takes_client_chain: Vec<bool>,
}

/// What one action changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Program,
    Tls13(Side),
    Group(Side),
    HeaderLimit,
    ChannelBinding,
    Roots,
    ServerChain,
    ClientChain,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Action {
    pub(super) service: usize,
    pub(super) part: Part,
    /// Of these, only `part` counts.
    pub(super) from: ServiceState,
    pub(super) to: ServiceState,
}

impl NewChain {
    pub(super) const ALONE: Self = Self { beside: Beside::Nothing, is_cross_signed: false };

    /// From the plainest.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let each = |is_cross_signed| {
            [Beside::Nothing, Beside::First, Beside::Second].map(|beside| Self { beside, is_cross_signed })
        };
        [false, true].into_iter().flat_map(each)
    }
}

impl Part {
    /// In the order in which a plan takes them.
    pub(super) const ALL: [Self; 10] = [
        Self::Program,
        Self::Tls13(Side::Server),
        Self::Tls13(Side::Client),
        Self::Group(Side::Server),
        Self::Group(Side::Client),
        Self::HeaderLimit,
        Self::ChannelBinding,
        Self::Roots,
        Self::ServerChain,
        Self::ClientChain,
    ];

    pub(super) fn is_chain(self) -> bool {
        matches!(self, Self::ServerChain | Self::ClientChain)
    }

    /// The role in which it matters, if only in one.
    pub(super) fn role(self) -> Option<Side> {
        match self {
            Self::Tls13(side) | Self::Group(side) => Some(side),
            Self::ServerChain | Self::HeaderLimit => Some(Side::Server),
            Self::ClientChain | Self::ChannelBinding => Some(Side::Client),
            Self::Program | Self::Roots => None,
        }
    }
}

impl ServiceState {
    /// With that part as `other` has it.
    pub(super) fn with(mut self, part: Part, other: Self) -> Self {
        match part {
            Part::Program => self.program = other.program,
            Part::Tls13(side) => self.enables_tls13[side] = other.enables_tls13[side],
            Part::Group(side) => self.enables_group[side] = other.enables_group[side],
            Part::HeaderLimit => self.raises_header_limit = other.raises_header_limit,
            Part::ChannelBinding => self.disables_channel_binding = other.disables_channel_binding,
            Part::Roots => self.roots = other.roots,
            Part::ServerChain => self.serves = other.serves,
            Part::ClientChain => self.presents_new_chain = other.presents_new_chain,
        }
        self
    }
}

impl State {
    /// Today, with the same choice of links for the clients' new chains.
    pub(super) fn today(&self) -> Self {
        Self { services: vec![ServiceState::default(); self.services.len()], ..self.clone() }
    }

    /// By part, and then in the order of the file.
    pub(super) fn actions_to(&self, goal: &Self) -> Vec<Action> {
        let of = |part| {
            let pairs = self.services.iter().zip(&goal.services).enumerate();
            pairs.map(move |(service, (&from, &to))| Action { service, part, from, to })
        };
        Part::ALL.into_iter().flat_map(of).filter(|it| it.from.with(it.part, it.to) != it.from).collect()
    }

    pub(super) fn apply(&mut self, action: &Action) {
        self.services[action.service] = self.services[action.service].with(action.part, action.to);
    }

    /// What `look` finds while `service` is in another state.
    pub(super) fn trying<T>(&mut self, service: usize, other: ServiceState, look: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.services[service], other);
        let found = look(self);
        self.services[service] = own;
        found
    }
}
