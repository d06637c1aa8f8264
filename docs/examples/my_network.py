from torch import nn

from bench.training.two_tower import TwoTower


class MeanTitle(nn.Linear):
    def forward(self, articles):
        return super().forward(articles.title.mean()).tanh()


class MeanClick(nn.Module):
    def forward(self, history, users):
        vectors, mask = history.padded()
        return vectors.sum(1) / mask.sum(1, keepdim=True)


class MyNetwork(TwoTower):
    """An article is its mean word, and a user their mean click."""

    def article_encoder(self):
        return MeanTitle(self.sizes.word, 100)

    def user_encoder(self, size):
        return MeanClick()
