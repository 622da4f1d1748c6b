"""Noticing that a model has changed, in about a millisecond. A CUDA graph holds its settings as they were."""

from typing import Any

from torch import nn

from mmwxsod.runtime.users_code import has_global_hooks, has_hooks


class Snapshot:
    """A model's attributes, modes, hooks and submodules, and where its tensors lie. Not the tensors' values."""

    def __init__(self, model: nn.Module) -> None:
        self.attributes = [vars(module) for module in model.modules()]  # These follow the modules.
        self.copies = [{name: _copied(value) for name, value in each.items()} for each in self.attributes]
        self.parameters, self.buffers = list(model.parameters()), list(model.buffers())
        self.tensor_states = self._tensor_states()

    def is_current(self) -> bool:
        try:
            return self.attributes == self.copies and self.tensor_states == self._tensor_states()
        except (RuntimeError, ValueError):  # A tensor or an array was replaced. Those that are the same pass unread.
            return False

    def _tensor_states(self) -> tuple[Any, ...]:
        parameters = [(each.data_ptr(), each.requires_grad, has_hooks(each)) for each in self.parameters]
        return parameters, [each.data_ptr() for each in self.buffers], has_global_hooks()


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, dict | list | set) else value
