"""The plain PyTorch script: ImageNet's ResNet-18 on JPEGs of the same crops, with bf16 if we have it."""

import timm
import torch
from PIL import Image
from torchvision.transforms import v2

from pipelines.hardware import has_bf16


class Folder(torch.utils.data.Dataset):
    def __init__(self, folder, samples, training):
        folder.mkdir()
        self.items = [(folder / f"{row}.jpg", samples.labels[row, 0]) for row in samples.labelled]
        for row, (path, _) in zip(samples.labelled, self.items, strict=True):
            Image.fromarray(samples.pictures(row)).save(path, quality=95)
        normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
        tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise]
        self.training, self.transform = training, v2.Compose([v2.ColorJitter(0.4)] * training + tensor)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        path, angle = self.items[index]
        picture = self.transform(Image.open(path))
        return (picture.flip(2), -angle) if self.training and torch.rand(()) < 0.5 else (picture, angle)


class Learner:
    def __init__(self, device, steps):
        torch.manual_seed(0)
        self.device, self.bf16 = device, has_bf16(device)
        self.model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=1)
        self.model.to(device, memory_format=torch.channels_last)
        self.optimiser = torch.optim.AdamW(self.model.parameters())
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(self.optimiser, 1e-3, steps)

    def learn(self, batch):
        self.model.train()
        self.optimiser.zero_grad()
        self._errors(batch).square().mean().backward()
        self.optimiser.step()
        self.schedule.step()

    @torch.no_grad()
    def rmse(self, batches):
        self.model.eval()
        return torch.cat([self._errors(batch) for batch in batches]).square().mean().sqrt().item()

    def _errors(self, batch):
        pictures, angles = (part.to(self.device, non_blocking=True) for part in batch)
        with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            return self.model(pictures.contiguous(memory_format=torch.channels_last))[:, 0].float() - angles
