//! YAML within limits. The loader copies what each alias stands for and recurses as deep as the text nests, so the
//! parser's events are weighed before it runs.

use rustc_hash::FxHashMap;
use yaml_rust2::{Event, Yaml, YamlLoader, parser::Parser};

use crate::base::{
    error::{Error, Result},
    text::thousands,
};

const MAX_DEPTH: usize = 64;
const MAX_VALUES: u64 = 500_000;
const MAX_TEXT: u64 = 32 << 20;

/// Of a node with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Weight {
    values: u64,
    text: u64,
    depth: usize,
}

/// None at all if the text is no YAML, as a template may not be.
pub(super) fn documents(text: &str) -> Result<Vec<Yaml>> {
    let (mut parser, mut anchors) = (Parser::new_from_str(text), FxHashMap::default());
    // Each collection that is open has its anchor, and its weight so far.
    let (mut open, mut total) = (Vec::<(usize, Weight)>::new(), Weight::default());
    while let Ok((event, place)) = parser.next_token() {
        let closed = match event {
            Event::StreamEnd => return Ok(YamlLoader::load_from_str(text).unwrap_or_default()),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, Weight { values: 1, text: 0, depth: 1 }));
                total.values += 1;
                None
            }
            Event::SequenceEnd | Event::MappingEnd => open.pop(),
            Event::Scalar(text, _, anchor, _) => {
                Some((anchor, total.add(Weight { values: 1, text: text.len() as u64, depth: 0 })))
            }
            Event::Alias(anchor) => Some((0, total.add(anchors.get(&anchor).copied().unwrap_or_default()))),
            _ => None,
        };
        if let Some((anchor, node)) = closed {
            // The loader keeps a copy of each node that has an anchor.
            anchors.extend((anchor > 0).then(|| (anchor, total.add(node))));
            if let Some((_, parent)) = open.last_mut() {
                parent.depth = parent.depth.max(parent.add(node).depth + 1);
            }
        }
        let fault = match total {
            _ if open.len() + closed.map_or(0, |(_, node)| node.depth) > MAX_DEPTH => format!("{MAX_DEPTH} levels"),
            Weight { values, .. } if values > MAX_VALUES => format!("{} values", thousands(MAX_VALUES)),
            Weight { text, .. } if text > MAX_TEXT => format!("{} MiB of text", MAX_TEXT >> 20),
            _ => continue,
        };
        let cause = format!("with its aliases written out, its YAML has more than the limit of {fault}");
        return Err(Error::limit(cause).at(format_args!("line {}", place.line())));
    }
    Ok(Vec::new())
}

impl Weight {
    /// Returns what it added.
    fn add(&mut self, node: Self) -> Self {
        self.values += node.values;
        self.text += node.text;
        node
    }
}

/// A mapping's own value, or else one that it merges in with `<<`.
pub(super) fn value<'a>(mapping: &'a Yaml, key: &'a str) -> Option<&'a Yaml> {
    let merged = Some(&mapping["<<"]).filter(|it| !it.is_badvalue());
    let mut merged = merged.into_iter().flat_map(|it| it.as_vec().map_or(std::slice::from_ref(it), Vec::as_slice));
    Some(&mapping[key]).filter(|it| !it.is_badvalue()).or_else(|| merged.find_map(|it| value(it, key)))
}
