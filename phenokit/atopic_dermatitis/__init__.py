"""The atopic dermatitis algorithm of Gustafson et al. (2017): criteria, features, classifier and tables."""

from phenokit.atopic_dermatitis.classifier import AtopicClassifier
from phenokit.atopic_dermatitis.criteria import CRITERIA, gold_classes
from phenokit.atopic_dermatitis.paper import PaperResults, run_paper
from phenokit.atopic_dermatitis.recipe import Recipe
from phenokit.atopic_dermatitis.support import Support

__all__ = ["CRITERIA", "AtopicClassifier", "PaperResults", "Recipe", "Support", "gold_classes", "run_paper"]
