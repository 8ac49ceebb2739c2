//! Who holds each page of the cache, and which full pages can be found again by their tokens.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gpu_kernels::PAGE_SIZE;

/// Names a run of whole pages from the start of a sequence. A name is never given twice, and 0 is the empty run's.
pub(super) type Prefix = u64;

/// Is told how many pages are wanted in all, makes the cache that large if it can, and says how many it has.
pub(super) type Grow<'a> = &'a mut dyn FnMut(usize) -> usize;

/// What a full page holds. Keys are compared in full, so no two texts can ever share a page by a hash's accident.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub before: Prefix,
    pub tokens: [u32; PAGE_SIZE],
    /// Tells apart the frequencies that its keys may have been turned by.
    pub frequencies: usize,
}

#[derive(Default)]
struct Page {
    holders: usize,
    /// What it is published under, and its place among the idle pages while nobody holds it.
    published: Option<(Arc<Key>, u64)>,
}

#[derive(Default)]
pub(super) struct Pages {
    capacity: usize,
    /// Those that have ever been used.
    pages: Vec<Page>,
    /// Those that hold nothing worth keeping.
    free: Vec<i32>,
    /// The published ones that nobody holds, in the order in which they were let go.
    idle: BTreeMap<u64, i32>,
    /// Each published page, and the prefix that it ends.
    index: HashMap<Arc<Key>, (i32, Prefix)>,
    clock: u64,
}

impl Pages {
    /// How many pages sequences hold.
    pub fn held(&self) -> usize {
        self.pages.len() - self.free.len() - self.idle.len()
    }

    /// Whether `count` more can be taken. The cache grows only if its idle pages are too few.
    pub fn has_room(&mut self, count: usize, grow: Grow) -> bool {
        let wanted = self.held() + count;
        if wanted > self.capacity {
            self.capacity = grow(wanted);
        }
        wanted <= self.capacity
    }

    /// A page to write, for which there must be room. If none is free, the one that has been idle longest is forgotten.
    pub fn take(&mut self) -> i32 {
        if self.free.is_empty() && self.pages.len() < self.capacity {
            self.free.push(self.pages.len() as i32);
            self.pages.push(Page::default());
        }
        let page = self.free.pop().or_else(|| Some(self.idle.pop_first()?.1)).expect("there is room");
        let old = std::mem::replace(&mut self.pages[page as usize], Page { holders: 1, published: None });
        if let Some((key, _)) = old.published {
            self.index.remove(&key);
        }
        page
    }

    /// Holds the published page with this key, if there is one. It must not be written.
    pub fn share(&mut self, key: &Key) -> Option<(i32, Prefix)> {
        let (page, prefix) = *self.index.get(key)?;
        let Page { holders, published } = &mut self.pages[page as usize];
        *holders += 1;
        self.idle.remove(&published.as_ref()?.1);
        Some((page, prefix))
    }

    /// Lets others find a full `page`, unless one with the same contents is known already. Returns the prefix it ends.
    pub fn publish(&mut self, page: i32, key: Key) -> Prefix {
        let key = Arc::new(key);
        let entry = self.index.entry(key.clone()).or_insert_with(|| {
            self.clock += 1;
            self.pages[page as usize].published = Some((key, self.clock));
            (page, self.clock)
        });
        entry.1
    }

    /// Lets go of a sequence's pages. The last go idle first, since a page is found only through those before it.
    pub fn release(&mut self, pages: Vec<i32>) {
        for page in pages.into_iter().rev() {
            let Page { holders, published } = &mut self.pages[page as usize];
            *holders -= 1;
            match published {
                _ if *holders > 0 => {}
                Some((_, place)) => {
                    self.clock += 1;
                    *place = self.clock;
                    self.idle.insert(*place, page);
                }
                None => self.free.push(page),
            }
        }
    }
}
