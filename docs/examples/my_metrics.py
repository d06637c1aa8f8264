import bench


class FirstCategory(bench.Metric):
    """The share of the top k that has the category of its first article."""

    has_cutoff = True
    higher_is_better = False
    needs = {"categories"}

    def values(self, ranking):
        top = ranking.top(self.k)
        categories = ranking.impressions.category_codes[top.values]
        return top.sum(categories == top.spread(categories[top.starts])) / top.lengths


class LongLists(bench.Slice):
    """Impressions with ten candidates or more."""

    def holds(self, impressions):
        return impressions.candidates.lengths >= 10
