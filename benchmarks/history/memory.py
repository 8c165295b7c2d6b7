from .common import CORE, draw, method


class Memory:
    params = (CORE,)
    param_names = ("method",)

    def peakmem_fit_and_ratio(self, name):
        samples = draw(50_000, 20).train
        method(name, epochs=1).fit(*samples).ratio(samples.denominator)
