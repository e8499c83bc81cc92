//! Templates: from a source and answers to a tree in memory.
