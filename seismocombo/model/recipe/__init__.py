"""The recipe: every option that a fit depends on."""

from seismocombo.model.recipe.recipe import Recipe

__all__ = ["Recipe"]
