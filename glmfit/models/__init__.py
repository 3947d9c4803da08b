"""The models' entry points: options in, a result out."""
