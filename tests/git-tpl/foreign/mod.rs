//! Copier and Cookiecutter templates.
