from .bayes import BayesClassifier
from .selection import ForwardSelector, bhattacharyya_distance, fisher_ratio

__all__ = ["BayesClassifier", "ForwardSelector", "bhattacharyya_distance", "fisher_ratio"]
