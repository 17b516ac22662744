"""The checks. Each file here is named after a finding's code, and defines that finding's `CHECK`."""

from pkgutil import iter_modules

# Read from the file names, so that the command can list the codes without importing torch.
CODES = tuple(module.name for module in iter_modules(__path__))
