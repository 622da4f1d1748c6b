"""The paper's analyses, and the speed benchmark."""
