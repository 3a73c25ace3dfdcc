package wire

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"

	"cinch/internal/event"
)

// maxImageBytes is the least that any provider allows, counted in base64.
const maxImageBytes = 5 << 20

// checkImage gives an image the type that its bytes have, whatever it claimed.
func checkImage(image event.Image) (event.Image, error) {
	image.MediaType = http.DetectContentType(image.Data)
	switch {
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType):
		return image, errors.New("it is not a PNG, JPEG, GIF or WebP file")
	case base64.StdEncoding.EncodedLen(len(image.Data)) > maxImageBytes:
		return image, errors.New("it is larger than 3.75 MiB; scale it down")
	}
	return image, nil
}

func dataURL(image event.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
