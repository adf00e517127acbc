"""The small diffusion model that ships with stylelab, and how it is trained."""
