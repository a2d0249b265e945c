//! A packed fiber's frames, while they are off the run stack.
//!
//! Packed fibers all run at the same addresses, so those that wait at one place in the code leave
//! nearly the same words: return addresses, saved registers, pointers to their own locals. The first
//! one's words become a *model* that later ones share, and each keeps only the words that differ.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// The words that one mask covers.
const RUN: usize = usize::BITS as usize;

/// A copy of some words. It is exact whatever they are; likeness only makes it small.
pub(super) struct Image {
    model: Rc<Model>,
    /// For each [`RUN`] of words: a mask of those that differ from the model's, and then those.
    changes: Box<[usize]>,
}

struct Model {
    /// Boxed apart from the counts, so that a weak reference does not keep them.
    words: Box<[usize]>,
    total_bytes: Rc<Cell<usize>>,
}

impl Drop for Model {
    fn drop(&mut self) {
        (self.total_bytes).update(|total| total - size_of_val(&*self.words));
    }
}

impl Image {
    /// How many words it holds.
    pub(super) fn len(&self) -> usize {
        self.model.words.len()
    }

    /// The memory that it takes apart from its model.
    pub(super) fn own_bytes(&self) -> usize {
        size_of_val(&*self.changes)
    }

    pub(super) fn restore(&self, words: &mut [usize]) {
        words.copy_from_slice(&self.model.words);
        let mut changes = self.changes.iter().copied();
        for run in words.chunks_mut(RUN) {
            let mask = changes.next().unwrap_or(0);
            for (at, word) in ones(mask).zip(&mut changes) {
                run[at] = word;
            }
        }
    }
}

/// Makes images, from the latest model of each length.
///
/// Lengths are those of the program's call chains, so there are few, and at most one for every
/// sixteen bytes of a stack.
#[derive(Default)]
pub(super) struct Models {
    by_length: RefCell<BTreeMap<usize, Weak<Model>>>,
    scratch: RefCell<Vec<usize>>,
    total_bytes: Rc<Cell<usize>>,
}

impl Models {
    /// The memory of all the models that images still use.
    pub(super) fn bytes(&self) -> usize {
        self.total_bytes.get()
    }

    pub(super) fn copy(&self, words: &[usize]) -> Image {
        let mut by_length = self.by_length.borrow_mut();
        let latest = by_length.entry(words.len()).or_default();
        if let Some(model) = latest.upgrade()
            && let Some(changes) = self.changes(&model.words, words)
        {
            return Image { model, changes };
        }
        self.total_bytes.update(|total| total + size_of_val(words));
        let model = Rc::new(Model {
            words: words.into(),
            total_bytes: self.total_bytes.clone(),
        });
        *latest = Rc::downgrade(&model);
        Image {
            model,
            changes: Box::default(),
        }
    }

    /// `None` if so much differs that `words` had better be the next model.
    fn changes(&self, model: &[usize], words: &[usize]) -> Option<Box<[usize]>> {
        let mut changes = self.scratch.borrow_mut();
        changes.clear();
        for (theirs, own) in model.chunks(RUN).zip(words.chunks(RUN)) {
            let pairs = theirs.iter().zip(own).enumerate();
            let mask = pairs.fold(0, |mask, (at, (a, b))| mask | usize::from(a != b) << at);
            changes.push(mask);
            changes.extend(ones(mask).map(|at| own[at]));
        }
        (changes.len() <= words.len() / 2).then(|| changes[..].into())
    }
}

/// The places of the bits that are set, lowest first.
fn ones(mut mask: usize) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let at = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        at
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_image_restores_its_own_words(
            length in 1..200_usize,
            edits in vec(vec(any::<(usize, usize)>(), 0..150), 1..8),
        ) {
            let models = Models::default();
            let stacks = edits.into_iter().map(|edits| {
                let mut words = vec![7; length];
                edits.into_iter().for_each(|(at, word)| words[at % length] = word);
                (models.copy(&words), words)
            });
            for (image, words) in stacks.collect::<Vec<_>>() {
                let mut restored = vec![0; image.len()];
                image.restore(&mut restored);
                prop_assert_eq!(restored, words);
            }
        }
    }

    #[test]
    fn a_like_stack_keeps_only_what_differs() {
        let (models, mut words) = (Models::default(), [1; RUN]);
        let first = models.copy(&words);
        words[5] = 2;
        let second = models.copy(&words);
        assert_eq!(second.own_bytes(), 2 * size_of::<usize>());
        drop(first);
        assert_eq!(models.bytes(), size_of_val(&words));
        drop(second);
        assert_eq!(models.bytes(), 0);
    }

    #[test]
    fn an_unlike_stack_is_the_next_ones_model() {
        let models = Models::default();
        let _earlier = [models.copy(&[1; RUN]), models.copy(&[2; RUN])];
        assert_eq!(models.copy(&[2; RUN]).own_bytes(), size_of::<usize>());
    }
}
