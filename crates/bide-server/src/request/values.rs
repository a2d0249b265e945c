//! Typed values attached to a request.

use std::any::Any;
use std::cell::OnceCell;
use std::iter;

/// A list that only grows, so that a value can be added while earlier ones are borrowed.
#[derive(Default)]
pub(crate) struct Values(OnceCell<Box<Node>>);

struct Node {
    value: Box<dyn Any>,
    next: Values,
}

impl Values {
    pub(crate) fn push(&self, value: impl Any) {
        let end = self.nodes().last().map_or(self, |last| &last.next);
        end.0.get_or_init(|| {
            Box::new(Node {
                value: Box::new(value),
                next: Self::default(),
            })
        });
    }

    pub(crate) fn newest<T: Any>(&self) -> Option<&T> {
        self.nodes()
            .filter_map(|node| node.value.downcast_ref())
            .last()
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        iter::successors(self.0.get(), |node| node.next.0.get()).map(Box::as_ref)
    }
}
