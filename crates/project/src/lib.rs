//! Projects made from templates: init, update, merge, adopt and backport.
